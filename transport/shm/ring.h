// One direction of a pair of rings: datagrams from one writer to one reader, in shared memory.
//
// The peer may change any byte at any moment. So each end keeps its own place privately, reads each
// shared number once and checks it, and the reader copies a datagram out before anyone looks at it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace flit::internal::shm {

inline constexpr uint32_t kRingBytes = 120 * 1024;
inline constexpr uint32_t kLargestDatagram = 65'535;
inline constexpr uint32_t kLine = 64;

// A record starts on a cache line, with a mark (8 bytes) and a size (4). The mark is the pair's
// secret plus the count of bytes before it, so that no earlier record, and no payload, passes for
// it.
inline constexpr uint32_t kSizeAt = 8;
inline constexpr uint32_t kDatagramAt = 12;
constexpr uint32_t RecordBytes(uint32_t size) {
  return (kDatagramAt + size + kLine - 1) & ~(kLine - 1);
}

// Each has two cache lines to itself, since processors fetch lines in pairs.
struct RingSignals {
  alignas(2 * kLine) std::atomic<uint64_t> bytes_read;
  // An end sets its flag to ask for a byte on the socket. The other end clears it, and sends one.
  alignas(2 * kLine) std::atomic<uint32_t> reader_sleeps;
  alignas(2 * kLine) std::atomic<uint32_t> writer_sleeps;
};

struct Ring {
  RingSignals* signals = nullptr;
  std::byte* data = nullptr;
  uint64_t secret = 0;
};

// A place in a ring.
class RingCursor {
 protected:
  RingCursor() = default;
  explicit RingCursor(const Ring& ring) : ring_(ring) {}

  std::byte* record() const { return ring_.data + offset_; }
  std::atomic_ref<uint64_t> mark() const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(record()));
  }
  std::atomic_ref<uint32_t> size_field() const {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(record() + kSizeAt));
  }
  uint64_t expected_mark() const { return ring_.secret + passed_; }
  static uint32_t Wrap(uint32_t offset) {
    return offset < kRingBytes ? offset : offset - kRingBytes;
  }
  void Advance(uint32_t size) {
    passed_ += RecordBytes(size);
    offset_ = Wrap(offset_ + RecordBytes(size));
  }

  // The fence pairs with the one in Sleep: either the sleeper sees the news, or this sees its flag.
  static bool TakeFlag(std::atomic<uint32_t>& flag) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return flag.load(std::memory_order_relaxed) != 0 && flag.exchange(0) != 0;
  }
  static void Sleep(std::atomic<uint32_t>& flag) {
    flag.store(1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  Ring ring_;
  uint64_t passed_ = 0;
  uint32_t offset_ = 0;
};

class RingWriter : RingCursor {
 public:
  RingWriter() = default;
  explicit RingWriter(const Ring& ring) : RingCursor(ring) {}

  bool HasRoom(uint32_t size) {
    const auto fits = [&] { return passed_ - bytes_read_ <= kRingBytes - RecordBytes(size); };
    if (fits()) [[likely]]
      return true;
    bytes_read_ = ring_.signals->bytes_read.load(std::memory_order_acquire);
    return fits();
  }

  // Requires room for both parts, which make one datagram.
  [[gnu::always_inline]] void Write(std::span<const std::byte> head,
                                    std::span<const std::byte> tail) {
    // The reader is watching the first line, so that is written last, and all at once.
    constexpr uint32_t kInFirstLine = kLine - kDatagramAt;
    const uint32_t size = head.size() + tail.size();
    if (!tail.empty()) CopyIn(kDatagramAt + head.size(), tail);
    if (head.size() >= kInFirstLine) [[likely]] {
      CopyIn(kLine, head.subspan(kInFirstLine));
      std::memcpy(record() + kDatagramAt, head.data(), kInFirstLine);
    } else {
      std::memcpy(record() + kDatagramAt, head.data(), head.size());
    }
    size_field().store(size, std::memory_order_relaxed);
    mark().store(expected_mark(), std::memory_order_release);
    Advance(size);
  }

  // Call after writing. Returns whether the reader has to be woken.
  bool ReaderSleeps() const { return TakeFlag(ring_.signals->reader_sleeps); }
  // Asks to be woken when there is more room. Look for room once more afterwards.
  void AwaitRoom() const { Sleep(ring_.signals->writer_sleeps); }

 private:
  void CopyIn(uint32_t at, std::span<const std::byte> bytes) const {
    const uint32_t start = Wrap(offset_ + at);
    const size_t first = std::min<size_t>(bytes.size(), kRingBytes - start);
    std::memcpy(ring_.data + start, bytes.data(), first);
    if (first != bytes.size()) [[unlikely]]
      std::memcpy(ring_.data, bytes.data() + first, bytes.size() - first);
  }

  uint64_t bytes_read_ = 0;
};

class RingReader : RingCursor {
 public:
  RingReader() = default;
  explicit RingReader(const Ring& ring) : RingCursor(ring) {}

  bool HasDatagram() const {
    // A small call takes two lines. Asking for both makes them arrive together.
    __builtin_prefetch(ring_.data + Wrap(offset_ + kLine));
    return mark().load(std::memory_order_acquire) == expected_mark();
  }
  // Requires a datagram. Zero if its size is impossible.
  uint32_t NextSize() const {
    const uint32_t size = size_field().load(std::memory_order_relaxed);
    return size <= kLargestDatagram ? size : 0;
  }
  // `into` has the size that NextSize gave.
  [[gnu::always_inline]] void Read(std::span<std::byte> into) {
    const size_t first = std::min<size_t>(into.size(), kRingBytes - offset_ - kDatagramAt);
    std::memcpy(into.data(), record() + kDatagramAt, first);
    if (first != into.size()) [[unlikely]]
      std::memcpy(into.data() + first, ring_.data, into.size() - first);
    Advance(into.size());
  }

  // Call after reading. Now and then it gives the room back, and returns whether the writer has to
  // be woken for that.
  bool GiveRoomBack() {
    if (passed_ - given_back_ < kMostKeptBack) [[likely]]
      return false;
    ring_.signals->bytes_read.store(given_back_ = passed_, std::memory_order_release);
    return TakeFlag(ring_.signals->writer_sleeps);
  }

  // Asks to be woken by the next datagram. Look for one once more afterwards.
  void AwaitDatagram() const { Sleep(ring_.signals->reader_sleeps); }
  void StopAwaiting() const { ring_.signals->reader_sleeps.store(0, std::memory_order_relaxed); }

 private:
  static constexpr uint32_t kMostKeptBack = kRingBytes / 8;
  static_assert(kMostKeptBack + RecordBytes(kLargestDatagram) <= kRingBytes,
                "an empty ring must have room for any datagram");

  uint64_t given_back_ = 0;
};

}  // namespace flit::internal::shm
