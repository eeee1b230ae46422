// A pool of objects at fixed addresses, recycled without the heap. Each has a small dense index,
// and an id that is never zero and goes stale when the object is deleted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "flit/base/poison.h"

namespace flit::internal {

template <typename T>
class ObjectPool {
 public:
  ObjectPool() = default;
  ObjectPool(const ObjectPool&) = delete;
  ObjectPool& operator=(const ObjectPool&) = delete;
  ~ObjectPool() {
    ForEach([this](T& object) { Delete(&object); });
    for (auto& chunk : chunks_) Unpoison(chunk.get(), kChunk * sizeof(Entry));
  }

  template <typename... Args>
  T* New(Args&&... args) {
    if (free_ == nullptr) [[unlikely]]
      Grow();
    Entry* entry = std::exchange(free_, free_->next_free);
    entry->id += kGeneration;
    entry->next_free = entry;
    ++size_;
    Unpoison(entry->storage, sizeof(T));
    if constexpr (sizeof...(Args) == 0) {
      return new (entry->storage) T;  // T() would zero the whole object first.
    } else {
      return new (entry->storage) T(std::forward<Args>(args)...);
    }
  }

  void Delete(T* object) {
    Entry* entry = reinterpret_cast<Entry*>(object);
    // A destructor may run the application's code, which must not find the object.
    entry->next_free = nullptr;
    object->~T();
    Poison(entry->storage, sizeof(T));
    entry->next_free = std::exchange(free_, entry);
    --size_;
  }

  size_t size() const { return size_; }

  static uint64_t IdOf(const T* object) { return reinterpret_cast<const Entry*>(object)->id; }
  static uint32_t IndexOf(const T* object) { return IdOf(object) % kGeneration; }

  // Null unless such an object is alive.
  T* AtIndex(uint32_t index) const {
    if (index / kChunk >= chunks_.size()) return nullptr;
    Entry& entry = chunks_[index / kChunk][index % kChunk];
    return entry.next_free == &entry ? std::launder(reinterpret_cast<T*>(entry.storage)) : nullptr;
  }
  T* Find(uint64_t id) const {
    T* object = AtIndex(id % kGeneration);
    return object != nullptr && IdOf(object) == id ? object : nullptr;
  }

  // `visit` may create and delete objects.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (uint32_t index = 0; index < chunks_.size() * kChunk; ++index) {
      if (T* object = AtIndex(index)) visit(*object);
    }
  }

 private:
  static constexpr uint32_t kChunk = 32;
  static constexpr uint64_t kGeneration = uint64_t{1} << 28;

  struct Entry {
    alignas(T) std::byte storage[sizeof(T)];
    uint64_t id;
    Entry* next_free;  // Points to this entry while the object is alive.
  };

  void Grow() {
    const uint64_t first = chunks_.size() * kChunk;
    Entry* chunk = chunks_.emplace_back(std::make_unique_for_overwrite<Entry[]>(kChunk)).get();
    for (uint32_t i = kChunk; i-- > 0;) {
      chunk[i].id = first + i;
      chunk[i].next_free = std::exchange(free_, &chunk[i]);
    }
  }

  std::vector<std::unique_ptr<Entry[]>> chunks_;
  Entry* free_ = nullptr;
  size_t size_ = 0;
};

}  // namespace flit::internal
