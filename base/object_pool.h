// A pool of objects at fixed addresses, recycled without the heap. Each has a small dense index,
// and an id that is never zero and goes stale when the object is deleted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "flit/base/poison.h"
#include "flit/base/processor.h"

namespace flit::internal {

// Memory for a pool, aligned to a cache line. Once it has given out a hugepage's worth it takes
// whole hugepages, so that visiting many objects does not miss the TLB for each.
class PoolMemory {
 public:
  std::byte* Take(size_t bytes);

 private:
  struct Free {
    void operator()(std::byte* block) const { std::free(block); }
  };

  std::vector<std::unique_ptr<std::byte, Free>> blocks_;
  std::span<std::byte> unused_;
  size_t taken_ = 0;
};

template <typename T>
class ObjectPool {
 public:
  ObjectPool() = default;
  ObjectPool(const ObjectPool&) = delete;
  ObjectPool& operator=(const ObjectPool&) = delete;
  ~ObjectPool() {
    ForEach([this](T& object) { Delete(&object); });
    for (Entry* chunk : chunks_) Unpoison(chunk, kChunk * sizeof(Entry));
  }

  template <typename... Args>
  [[gnu::always_inline]] T* New(Args&&... args) {
    if (free_ == nullptr) [[unlikely]]
      Grow();
    Entry* entry = free_;
    Unpoison(entry->storage, sizeof(T));
    free_ = entry->next_free;
    entry->id += kAlive;
    ++size_;
    if constexpr (sizeof...(Args) == 0) {
      return new (entry->storage) T;  // T() would zero the whole object first.
    } else {
      return new (entry->storage) T(std::forward<Args>(args)...);
    }
  }

  [[gnu::always_inline]] void Delete(T* object) {
    Entry* entry = EntryOf(object);
    // A destructor may run the application's code, which must not find the object.
    entry->id += kAlive;
    object->~T();
    Free(entry);
  }
  // Delete for an object whose destructor would do nothing.
  [[gnu::always_inline]] void DeleteEmptied(T* object) {
    EntryOf(object)->id += kAlive;
    Free(EntryOf(object));
  }

  size_t size() const { return size_; }
  uint32_t capacity() const { return capacity_; }  // Every index is below it.

  static uint64_t IdOf(const T* object) { return EntryOf(object)->id; }
  static uint32_t IndexOf(const T* object) { return IdOf(object) % kAlive; }

  // Null unless such an object is alive.
  T* AtIndex(uint32_t index) const {
    if (Seldom(index >= capacity_)) return nullptr;
    Entry& entry = chunks_[index / kChunk][index % kChunk];
    return Usually((entry.id & kAlive) != 0) ? reinterpret_cast<T*>(entry.storage) : nullptr;
  }
  T* Find(uint64_t id) const {
    T* object = AtIndex(id % kAlive);
    return object != nullptr && IdOf(object) == id ? object : nullptr;
  }

  // Starts loading the first bytes of the object with this index, which need not exist.
  template <size_t kBytes>
  void Prefetch(uint32_t index) const {
    if (index < capacity_) PrefetchLines<kBytes>(&chunks_[index / kChunk][index % kChunk]);
  }

  // `visit` may create and delete objects.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (uint32_t index = 0; index < capacity_; ++index) {
      if (T* object = AtIndex(index)) visit(*object);
    }
  }

 private:
  static constexpr uint32_t kChunk = 32;
  // An id is the index, plus this for every New and Delete. So this bit is set while it is alive.
  static constexpr uint64_t kAlive = uint64_t{1} << 28;

  struct alignas(sizeof(T) > 2 * kCacheLine ? kCacheLine : alignof(std::max_align_t)) Entry {
    uint64_t id;
    union {
      Entry* next_free;
      alignas(T) std::byte storage[sizeof(T)];
    };
  };

  static Entry* EntryOf(const T* object) {
    auto* bytes = reinterpret_cast<std::byte*>(const_cast<T*>(object));
    return reinterpret_cast<Entry*>(bytes - offsetof(Entry, storage));
  }

  [[gnu::always_inline]] void Free(Entry* entry) {
    entry->next_free = std::exchange(free_, entry);
    Poison(entry->storage, sizeof(T));
    --size_;
  }

  [[gnu::noinline]] void Grow() {
    Entry* chunk = chunks_.emplace_back(new (memory_.Take(kChunk * sizeof(Entry))) Entry[kChunk]);
    for (uint32_t i = kChunk; i-- > 0;) {
      chunk[i].id = capacity_ + i;
      chunk[i].next_free = std::exchange(free_, &chunk[i]);
    }
    capacity_ += kChunk;
  }

  Entry* free_ = nullptr;
  size_t size_ = 0;
  uint32_t capacity_ = 0;
  std::vector<Entry*> chunks_;
  PoolMemory memory_;
};

}  // namespace flit::internal
