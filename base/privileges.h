// What the kernel allows this process, for the advice that errors and flit-bench doctor give.
#pragma once

#include <cstdint>
#include <optional>

namespace flit::internal {

// `capability` is like CAP_NET_RAW. True if the kernel does not say.
bool HasCapability(int capability);

// In bytes. Unset: unlimited.
std::optional<uint64_t> MemlockLimit();

bool MayExceedMemlock();

}  // namespace flit::internal
