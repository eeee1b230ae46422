// The received frames that wait for one endpoint. It has one producer at a time, and one consumer.
#pragma once

#include <rte_mbuf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace flit::internal {

class FrameQueue {
 public:
  static constexpr size_t kCapacity = 1024;

  FrameQueue() = default;
  FrameQueue(const FrameQueue&) = delete;
  FrameQueue& operator=(const FrameQueue&) = delete;
  ~FrameQueue() {
    for (size_t i = head_; i != tail_; ++i) rte_pktmbuf_free(frames_[i % kCapacity]);
  }

  // Takes `frame`, and drops it if `limit` frames are waiting already.
  void Push(rte_mbuf* frame, size_t limit) {
    const size_t tail = tail_.load(std::memory_order_relaxed);
    if (tail - head_.load(std::memory_order_acquire) >= std::min(limit, kCapacity)) {
      overflows_.fetch_add(1, std::memory_order_relaxed);
      rte_pktmbuf_free(frame);
      return;
    }
    frames_[tail % kCapacity] = frame;
    tail_.store(tail + 1, std::memory_order_release);
  }

  // Fills a prefix of `frames` and returns its length.
  size_t Pop(std::span<rte_mbuf*> frames) {
    const size_t head = head_.load(std::memory_order_relaxed);
    const size_t count = std::min(tail_.load(std::memory_order_acquire) - head, frames.size());
    for (size_t i = 0; i < count; ++i) frames[i] = frames_[(head + i) % kCapacity];
    if (count > 0) head_.store(head + count, std::memory_order_release);
    return count;
  }

  bool empty() const {
    return head_.load(std::memory_order_relaxed) == tail_.load(std::memory_order_relaxed);
  }
  uint64_t overflows() const { return overflows_.load(std::memory_order_relaxed); }

 private:
  alignas(RTE_CACHE_LINE_SIZE) std::atomic<size_t> head_ = 0;
  alignas(RTE_CACHE_LINE_SIZE) std::atomic<size_t> tail_ = 0;
  std::atomic<uint64_t> overflows_ = 0;
  std::array<rte_mbuf*, kCapacity> frames_{};
};

}  // namespace flit::internal
