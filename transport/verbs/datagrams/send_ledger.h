// Counts the entries of a send queue, since Soft-RoCE does not report an overflow. A device frees
// an entry only when its completion, or a later one, is polled. Sends are numbered from 1.
#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>

namespace flit::internal::verbs {

struct AddressHandle;

template <uint32_t kDepth>
class SendLedger {
 public:
  static constexpr uint32_t kSignalInterval = 32;
  static_assert(kSignalInterval <= kDepth);

  struct Entry {
    std::byte* buffer = nullptr;  // Null if the bytes went inline.
    const AddressHandle* handle = nullptr;
    uint64_t tail_of_packet = 0;  // Zero if the device reads no tail.
  };

  uint64_t posted() const { return posted_; }
  uint64_t completed() const { return completed_; }
  uint32_t outstanding() const { return static_cast<uint32_t>(posted_ - completed_); }
  bool IsOutstanding(uint64_t send) const { return send > completed_ && send <= posted_; }
  const Entry& operator[](uint64_t send) const { return entries_[send % kDepth]; }

  // Records the next send, for which there must be room. True if it is to be signaled.
  bool Post(const Entry& entry) {
    assert(outstanding() < kDepth);
    entries_[++posted_ % kDepth] = entry;
    if (entry.tail_of_packet != 0) last_tail_ = posted_;
    if (posted_ - signaled_ < kSignalInterval) return false;
    SignalLatest();
    return true;
  }
  void SignalLatest() { signaled_ = posted_; }

  bool awaits_completion() const { return signaled_ > completed_; }
  bool reads_tails() const { return last_tail_ > completed_; }
  // Whether some tail was posted after the last signaled send, so that nothing will release it.
  bool has_unsignaled_tail() const { return last_tail_ > signaled_; }

  // Frees the entries up to `send`, and gives their buffers to `release`.
  template <typename Release>
  void Complete(uint64_t send, Release release) {
    assert(send <= posted_);
    while (completed_ < send) {
      if (std::byte* const buffer = (*this)[++completed_].buffer) release(buffer);
    }
    if (signaled_ < completed_) signaled_ = completed_;
  }

  // Requires reads_tails().
  uint64_t OldestTail() const {
    uint64_t send = completed_ + 1;
    while ((*this)[send].tail_of_packet == 0) ++send;
    return (*this)[send].tail_of_packet;
  }

 private:
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t signaled_ = 0;
  uint64_t last_tail_ = 0;
  std::array<Entry, kDepth> entries_;
};

}  // namespace flit::internal::verbs
