// A thread-safe pool of buffers in power-of-two sizes.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/fork.h"
#include "flit/base/poison.h"
#include "flit/base/processor.h"
#include "flit/rpc/memory/block.h"
#include "flit/rpc/memory/slab.h"

namespace flit::internal {

// The owner thread's small buffers take no lock and no atomic read-modify-write. The pool lives
// until its handle and all its buffers are gone.
class BufferPool {
 public:
  struct Disown {
    void operator()(BufferPool* pool) const;
  };
  using Handle = std::unique_ptr<BufferPool, Disown>;

  // `device` may be null.
  static Handle Create(MemoryRegistrar* device, size_t limit);

  // Call these two only where no other thread is the owner.
  void SetOwner(ThreadId owner) { owner_.store(owner, std::memory_order_relaxed); }
  void ForgetDevice();
  bool OnOwnerThread() const {
    return Usually(owner_.load(std::memory_order_relaxed) == ThisThread());
  }

  // Ignores the limit, and aborts if the system has no memory.
  [[gnu::always_inline]] MsgBuf Allocate(size_t size) {
    if (Block* block = TakeOwned(size)) [[likely]]
      return BufferAccess::Adopt(block, size);
    return AllocateOrDie(size);
  }

  // Returns false at the limit or if the system has no memory.
  [[gnu::always_inline]] bool TryAllocate(size_t size, MsgBuf& buffer) {
    if (limit_ != SIZE_MAX && !WithinLimit(size)) [[unlikely]]
      return false;
    Block* block = TakeOwned(size);
    if (block == nullptr) [[unlikely]]
      block = TakeLocked(size).value_or(nullptr);
    if (block != nullptr) buffer = BufferAccess::Adopt(block, size);
    return block != nullptr;
  }

  absl::StatusOr<MsgBuf> TryAllocate(size_t size);
  [[gnu::always_inline]] MsgBuf Copy(std::span<const std::byte> bytes) {
    Block* const block = TakeOwned(bytes.size());
    if (block == nullptr) [[unlikely]]
      return CopyOrDie(bytes);
    CopyBytes(bytes, block->data);
    return BufferAccess::Adopt(block, bytes.size());
  }

  // Drops one reference to a block, which need not have a pool.
  [[gnu::always_inline]] static void Release(Block* block) {
    // Nobody can add a reference to a block whose only one is ours, so that case needs no atomic.
    if (Seldom(block->references.load(std::memory_order_acquire) != 1) ||
        !block->returns_to_owner || !block->pool->OnOwnerThread()) [[unlikely]] {
      return ReleaseAnyKind(block);
    }
    block->pool->FreeOwned(block);
  }
  // The same as `buffer = {}`, without a function call.
  [[gnu::always_inline]] static void Clear(SharedBuf& buffer) {
    if (Block* block = BufferAccess::Disown(buffer)) Release(block);
  }

  // A buffer from the owner thread's own lists, or null if it would take more than that.
  [[gnu::always_inline]] Block* TakeIfAtHand(size_t size) {
    return Usually(limit_ == SIZE_MAX) ? TakeOwned(size) : nullptr;
  }

  // Unmaps the large buffers that have lain unused since the previous Trim.
  void Trim();
  bool has_large_buffers() const { return large_count_.load(std::memory_order_relaxed) != 0; }

  // The error, if the device has refused to register memory since the previous call.
  absl::Status TakeRefusal();

  size_t mapped_bytes() const { return mapped_.load(std::memory_order_relaxed); }
  size_t buffers_in_use() const { return usage() % (uint64_t{1} << Usage::kBufferBits); }

 private:
  // A count of buffers, and above it one of bytes, so that one addition changes both. It has one
  // writer at a time. Either of the pool's two may wrap below zero; their sum does not.
  class Usage {
   public:
    static constexpr int kBufferBits = 28;
    static uint64_t Of(size_t capacity) { return capacity / kSmallest << kBufferBits | 1; }

    void Add(uint64_t usage) { value_.store(value() + usage, std::memory_order_relaxed); }
    uint64_t value() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint64_t> value_ = 0;
  };

  // A large buffer has a slab to itself, so that it can be given back to the system.
  struct LargeBlock : Block {
    std::unique_ptr<Slab> slab;
    bool unused_since_trim = false;
  };

  static constexpr size_t kSmallest = 64;
  static constexpr size_t kLargestSmall = size_t{128} << 10;
  static constexpr size_t kLargest = size_t{1} << 40;
  static size_t ClassOf(size_t size) {
    return std::bit_width((std::max(size, kSmallest) - 1) / kSmallest);
  }
  using FreeLists = std::array<Block*, 35>;

  BufferPool(MemoryRegistrar* device, size_t limit) : limit_(limit), device_(device) {}
  ~BufferPool();

  [[gnu::always_inline]] Block* TakeOwned(size_t size) {
    size_t size_class = 0;
    if (size > kSmallest) {
      if (Seldom(size > kLargestSmall)) return nullptr;
      size_class = ClassOf(size);
    }
    if (!OnOwnerThread()) return nullptr;
    Block*& list = owned_[size_class];
    Block* block = list;
    if (block == nullptr) [[unlikely]]
      return nullptr;
    list = block->next_free;
    block->returns_to_owner = true;
    by_owner_.Add(block->usage);
    Unpoison(block->data, block->capacity);
    return block;
  }

  [[gnu::always_inline]] void FreeOwned(Block* block) {
    Poison(block->data, block->capacity);
    by_owner_.Add(-block->usage);
    block->next_free = std::exchange(owned_[block->size_class], block);
  }

  static void ReleaseAnyKind(Block* block);
  uint64_t usage() const { return by_owner_.value() + under_lock_.value(); }
  bool WithinLimit(size_t size) const;
  MsgBuf AllocateOrDie(size_t size);
  MsgBuf CopyOrDie(std::span<const std::byte> bytes);
  absl::StatusOr<Block*> TakeLocked(size_t size);
  absl::StatusOr<Block*> Carve(size_t capacity);
  absl::StatusOr<Block*> MapLarge(size_t capacity, std::unique_lock<std::mutex>& lock);
  void FreeLocked(Block* block);

  std::atomic<ThreadId> owner_ = nullptr;
  const size_t limit_;
  Usage by_owner_;
  FreeLists owned_ = {};

  std::shared_mutex device_mutex_;  // Keeps `device_` alive, as `mutex_` also does.
  std::mutex mutex_;                // Guards writes to everything below.
  MemoryRegistrar* device_;
  absl::Status refusal_;
  bool disowned_ = false;
  Usage under_lock_;
  FreeLists shared_ = {};
  std::deque<Block> small_blocks_;
  std::vector<std::unique_ptr<Slab>> arenas_;
  std::span<std::byte> uncarved_;
  std::atomic<size_t> mapped_ = 0;
  std::atomic<size_t> large_count_ = 0;

  // After fork(), the locks may be held by threads that are gone, so a child uses the heap.
  ForkWatch fork_{[this] { SetOwner(nullptr); }};
};

}  // namespace flit::internal
