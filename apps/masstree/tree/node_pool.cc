#include "flit/apps/masstree/tree/node_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <set>

#include "flit/apps/masstree/tree/usage.h"

namespace flit::masstree {
namespace {

constexpr size_t kChunkBytes = size_t{2} << 20;

// The header of a chunk, which is aligned to its size.
class alignas(kCacheLineBytes) Chunk {
 public:
  static Chunk* Map() {
    void* mapped =
        mmap(nullptr, 2 * kChunkBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
      std::perror("masstree: no memory for nodes");
      std::abort();
    }
    const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kChunkBytes;
    std::byte* start = static_cast<std::byte*>(mapped) + before;
    if (before > 0) munmap(mapped, before);
    munmap(start + kChunkBytes, kChunkBytes - before);
    madvise(start, kChunkBytes, MADV_HUGEPAGE);
    return new (start) Chunk;
  }

  void Unmap() {
    ASAN_UNPOISON_MEMORY_REGION(this, kChunkBytes);
    munmap(this, kChunkBytes);
  }

  static Chunk* Of(void* node) {
    return reinterpret_cast<Chunk*>(reinterpret_cast<uintptr_t>(node) & ~(kChunkBytes - 1));
  }

  bool empty() const { return in_use_ == 0; }
  bool full() const { return in_use_ == (kChunkBytes - sizeof(Chunk)) / kNodeBytes; }

  void* Take() {
    const size_t unused = in_use_++;
    if (freed_ == nullptr) return reinterpret_cast<std::byte*>(this + 1) + unused * kNodeBytes;
    Freed* node = freed_;
    ASAN_UNPOISON_MEMORY_REGION(node, kNodeBytes);
    freed_ = node->next;
    return node;
  }

  void Give(void* node) {
    --in_use_;
    freed_ = new (node) Freed{freed_};
    ASAN_POISON_MEMORY_REGION(node, kNodeBytes);
  }

 private:
  struct Freed {
    Freed* next;
  };

  Freed* freed_ = nullptr;
  size_t in_use_ = 0;
};

struct Pool {
  std::mutex mutex;
  // Ordered, so that the first chunks fill up and the last ones can become empty.
  std::set<Chunk*> with_room;
  size_t chunks = 0;
  Chunk* spare = nullptr;  // Empty, and among those with room.
};

Pool& ThePool() {
  static Pool* const pool = new Pool;
  return *pool;
}

}  // namespace

void* AllocateNode() {
  Usage::Take(kNodeBytes);
  Pool& pool = ThePool();
  const std::lock_guard lock(pool.mutex);
  if (pool.with_room.empty()) {
    pool.with_room.insert(Chunk::Map());
    ++pool.chunks;
  }
  Chunk* chunk = *pool.with_room.begin();
  if (chunk == pool.spare) pool.spare = nullptr;
  void* node = chunk->Take();
  if (chunk->full()) pool.with_room.erase(chunk);
  return node;
}

void FreeNode(void* node) {
  Usage::Give(kNodeBytes);
  Pool& pool = ThePool();
  const std::lock_guard lock(pool.mutex);
  Chunk* chunk = Chunk::Of(node);
  if (chunk->full()) pool.with_room.insert(chunk);
  chunk->Give(node);
  if (!chunk->empty()) return;
  if (pool.spare == nullptr) {
    pool.spare = chunk;
    return;
  }
  pool.with_room.erase(chunk);
  --pool.chunks;
  chunk->Unmap();
}

size_t NodePoolBytes() {
  Pool& pool = ThePool();
  const std::lock_guard lock(pool.mutex);
  return pool.chunks * kChunkBytes;
}

}  // namespace flit::masstree
