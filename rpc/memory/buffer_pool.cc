#include "flit/rpc/memory/buffer_pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/base/die.h"

namespace flit::internal {

BufferPool::Handle BufferPool::Create(MemoryRegistrar* device, size_t limit) {
  return Handle(new BufferPool(device, limit));
}

void BufferPool::Disown::operator()(BufferPool* pool) const {
  pool->SetOwner(nullptr);
  std::unique_lock lock(pool->mutex_);
  pool->device_ = nullptr;
  pool->disowned_ = true;
  const bool unused = pool->usage() == 0;
  lock.unlock();
  if (unused) delete pool;
}

BufferPool::~BufferPool() {
  Trim();
  Trim();
}

void BufferPool::ForgetDevice() {
  const std::scoped_lock lock(device_mutex_, mutex_);
  device_ = nullptr;
}

void BufferPool::Trim() {
  const std::lock_guard lock(mutex_);
  for (size_t size_class = ClassOf(kLargestSmall) + 1; size_class < shared_.size(); ++size_class) {
    for (Block** link = &shared_[size_class]; *link != nullptr;) {
      auto* block = static_cast<LargeBlock*>(*link);
      if (!std::exchange(block->unused_since_trim, true)) {
        link = &block->next_free;
        continue;
      }
      *link = block->next_free;
      mapped_ -= block->capacity;
      --large_count_;
      delete block;
    }
  }
}

bool BufferPool::WithinLimit(size_t size) const {
  if (size > std::min(limit_, kLargest)) return false;
  // Two counters read at different moments can sum to a little below zero.
  const auto used =
      (static_cast<ptrdiff_t>(usage()) >> Usage::kBufferBits) * static_cast<ptrdiff_t>(kSmallest);
  return std::max<ptrdiff_t>(used, 0) + (kSmallest << ClassOf(size)) <= limit_;
}

absl::StatusOr<MsgBuf> BufferPool::TryAllocate(size_t size) {
  if (limit_ != SIZE_MAX && !WithinLimit(size)) {
    return absl::ResourceExhaustedError(
        absl::StrCat(size, " more bytes would be past the pool_bytes of ", limit_));
  }
  if (Block* block = TakeOwned(size)) return BufferAccess::Adopt(block, size);
  const absl::StatusOr<Block*> block = TakeLocked(size);
  if (!block.ok()) return block.status();
  return BufferAccess::Adopt(*block, size);
}

MsgBuf BufferPool::AllocateOrDie(size_t size) {
  const absl::StatusOr<Block*> block = TakeLocked(size);
  if (!block.ok()) Die(absl::StrCat("Allocate: ", block.status().message()));
  return BufferAccess::Adopt(*block, size);
}

[[gnu::noinline]] MsgBuf BufferPool::CopyOrDie(std::span<const std::byte> bytes) {
  MsgBuf copy = AllocateOrDie(bytes.size());
  CopyBytes(bytes, copy.data());
  return copy;
}

absl::StatusOr<Block*> BufferPool::TakeLocked(size_t size) {
  if (size > kLargest) {
    return absl::ResourceExhaustedError(absl::StrCat("no buffer can hold ", size, " bytes"));
  }
  if (fork_.inherited()) return NewUnpooledBlock(size);
  const size_t size_class = ClassOf(size);
  const size_t capacity = kSmallest << size_class;
  const bool small = capacity <= kLargestSmall;

  std::unique_lock lock(mutex_);
  if (shared_[size_class] == nullptr) {
    const absl::StatusOr<Block*> fresh = small ? Carve(capacity) : MapLarge(capacity, lock);
    if (!fresh.ok()) return fresh.status();
    (*fresh)->size_class = size_class;
    (*fresh)->capacity = capacity;
    (*fresh)->usage = Usage::Of(capacity);
    (*fresh)->pool = this;
    (*fresh)->next_free = std::exchange(shared_[size_class], *fresh);
  }
  Block* block = shared_[size_class];
  shared_[size_class] = block->next_free;
  // A worker's buffer must return to the shared list, or the pool would grow for ever.
  block->returns_to_owner = small && OnOwnerThread();
  if (block->returns_to_owner) owned_[size_class] = std::exchange(shared_[size_class], nullptr);
  if (!small) static_cast<LargeBlock*>(block)->unused_since_trim = false;
  under_lock_.Add(block->usage);
  Unpoison(block->data, capacity);
  return block;
}

absl::StatusOr<Block*> BufferPool::Carve(size_t capacity) {
  if (uncarved_.size() < capacity) {
    // The first arena is small, so that an idle endpoint does not hold a hugepage.
    const size_t size = arenas_.empty() ? 2 * kLargestSmall : Slab::kHugePage;
    absl::StatusOr<std::unique_ptr<Slab>> arena = Slab::Map(size, device_, refusal_);
    if (!arena.ok()) return arena.status();
    uncarved_ = arenas_.emplace_back(*std::move(arena))->memory();
    mapped_ += size;
  }
  Block& block = small_blocks_.emplace_back();
  block.data = uncarved_.data();
  block.registration = arenas_.back()->registration();
  uncarved_ = uncarved_.subspan(capacity);
  return &block;
}

absl::StatusOr<Block*> BufferPool::MapLarge(size_t capacity, std::unique_lock<std::mutex>& lock) {
  // Registering pins every page, so unlock: a worker must not hold up the dispatch thread.
  lock.unlock();
  absl::Status refusal;
  std::shared_lock device_lock(device_mutex_);
  absl::StatusOr<std::unique_ptr<Slab>> slab = Slab::Map(capacity, device_, refusal);
  device_lock.unlock();
  lock.lock();
  refusal_.Update(refusal);
  if (!slab.ok()) return slab.status();
  auto* block = new LargeBlock;
  block->newly_mapped = true;
  block->slab = *std::move(slab);
  block->data = block->slab->memory().data();
  block->registration = block->slab->registration();
  mapped_ += capacity;
  ++large_count_;
  return block;
}

absl::Status BufferPool::TakeRefusal() {
  const std::lock_guard lock(mutex_);
  return std::exchange(refusal_, absl::OkStatus());
}

[[gnu::noinline]] void BufferPool::ReleaseAnyKind(Block* block) {
  if (block->references.load(std::memory_order_acquire) != 1) {
    if (block->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    block->references.store(1, std::memory_order_relaxed);
  }
  BufferPool* const pool = block->pool;
  if (pool == nullptr) return block->destroy(block);
  block->returns_to_owner && pool->OnOwnerThread() ? pool->FreeOwned(block)
                                                   : pool->FreeLocked(block);
}

void BufferPool::FreeLocked(Block* block) {
  Poison(block->data, block->capacity);
  if (fork_.inherited()) return;
  block->newly_mapped = false;
  std::unique_lock lock(mutex_);
  block->next_free = std::exchange(shared_[block->size_class], block);
  under_lock_.Add(-block->usage);
  const bool last = disowned_ && usage() == 0;
  lock.unlock();
  if (last) delete this;
}

}  // namespace flit::internal
