// Memory for the nodes of every tree, in hugepages where the kernel gives them: otherwise each
// level of a large tree costs a page walk as well as a cache miss. Thread-safe.
#pragma once

#include <cstddef>

namespace flit::masstree {

inline constexpr size_t kCacheLineBytes = 64;
inline constexpr size_t kNodeBytes = 5 * kCacheLineBytes;

// Like `new`, it ends the process if the system has no memory left.
void* AllocateNode();
void FreeNode(void* node);

// What is mapped now. A chunk goes back to the system with its last node, but for one spare.
size_t NodePoolBytes();

}  // namespace flit::masstree
