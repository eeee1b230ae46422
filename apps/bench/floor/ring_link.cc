#include "flit/apps/bench/floor/ring_link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"

namespace flit::bench {
namespace {

using internal::UniqueFd;

constexpr size_t kBareRingBytes = 256 << 10;
constexpr size_t kBarePacketBytes = 16 << 10;
constexpr size_t kBareLine = 64;
constexpr size_t kWordBytes = sizeof(uint64_t);

// A record starts with a word that has its place in the stream, and below that its size. One that
// starts near the end runs on past it, and the next starts at the beginning.
struct BareRing {
  alignas(2 * kBareLine) std::atomic<uint64_t> bytes_read;
  alignas(2 * kBareLine) std::array<std::byte, kBareRingBytes + kBarePacketBytes + kBareLine> data;
};
using BareRings = std::array<BareRing, 2>;

struct BareCursor {
  std::byte* record() const { return &ring.data[place % kBareRingBytes]; }
  std::atomic_ref<uint64_t> word() const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(record()));
  }
  uint64_t WordFor(size_t size) const { return ~place / kBareLine << 16 | size; }
  uint64_t After(size_t size) const {
    const uint64_t end = place + (kWordBytes + size + kBareLine - 1) / kBareLine * kBareLine;
    return std::min(end, (place / kBareRingBytes + 1) * kBareRingBytes);
  }

  BareRing& ring;
  uint64_t place = 0;
  uint64_t bytes_read = 0;
};

class RingLink final : public Link {
 public:
  RingLink(UniqueFd file, BareRings* rings, bool is_server)
      : file_(std::move(file)),
        rings_(rings),
        in_{(*rings)[is_server]},
        out_{(*rings)[!is_server]} {}
  ~RingLink() override { munmap(rings_, sizeof(BareRings)); }

  LinkLimits limits() const override {
    return {.packet_bytes = kBarePacketBytes,
            .window_bytes = kBareRingBytes / 2,
            .window_packets = 512,
            .flush_messages = 32,
            .flush_bytes = kBarePacketBytes};
  }

  std::byte* Stage(size_t head_bytes, Packet tail) override {
    Flush();
    const auto fits = [&] {
      return out_.After(head_bytes + tail.size()) - out_.bytes_read <= kBareRingBytes;
    };
    if (!fits()) out_.bytes_read = out_.ring.bytes_read.load(std::memory_order_acquire);
    if (!fits()) return overflow_.data();
    staged_ = head_bytes + tail.size();
    std::byte* const head = out_.record() + kWordBytes;
    if (!tail.empty()) std::memcpy(head + head_bytes, tail.data(), tail.size());
    return head;
  }

  void Flush() override {
    if (staged_ == 0) return;
    out_.word().store(out_.WordFor(staged_), std::memory_order_release);
    out_.place = out_.After(std::exchange(staged_, 0));
  }

  std::span<const Packet> Receive(size_t expected) override {
    if (in_.place - in_.bytes_read >= kBarePacketBytes)
      in_.ring.bytes_read.store(in_.bytes_read = in_.place, std::memory_order_release);
    size_t count = 0;
    for (; count < std::min(expected, packets_.size()); ++count) {
      __builtin_prefetch(in_.record() + kBareLine);
      const uint64_t word = in_.word().load(std::memory_order_acquire);
      const size_t size = word & 0xFFFF;
      if (word != in_.WordFor(size) || size > kBarePacketBytes) break;
      packets_[count] = {in_.record() + kWordBytes, size};
      in_.place = in_.After(size);
    }
    return {packets_.data(), count};
  }

 private:
  const UniqueFd file_;
  BareRings* const rings_;
  BareCursor in_;
  BareCursor out_;
  size_t staged_ = 0;
  std::array<Packet, 32> packets_;
  std::array<std::byte, kBarePacketBytes>
      overflow_;  // A packet with no room is written here, and lost.
};

absl::StatusOr<std::unique_ptr<Link>> MapRings(UniqueFd file, bool is_server) {
  struct stat about = {};
  const bool is_sized = fstat(file.get(), &about) == 0 && about.st_size == sizeof(BareRings);
  void* const start =
      is_sized ? mmap(nullptr, sizeof(BareRings), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
               : MAP_FAILED;
  if (start == MAP_FAILED) return absl::UnavailableError("cannot share memory for the floor");
  return std::make_unique<RingLink>(std::move(file), static_cast<BareRings*>(start), is_server);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> ListenRingLink(uint64_t& name) {
  UniqueFd file(memfd_create("flit-floor", MFD_CLOEXEC));
  if (ftruncate(file.get(), sizeof(BareRings)) != 0)
    return internal::SystemError(errno, "cannot make memory for the floor");
  name = static_cast<uint64_t>(getpid()) << 32 | file.get();
  return MapRings(std::move(file), /*is_server=*/true);
}

absl::StatusOr<std::unique_ptr<Link>> ConnectRingLink(uint64_t name) {
  const std::string path = absl::StrCat("/proc/", name >> 32, "/fd/", name & UINT32_MAX);
  return MapRings(UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)),
                  /*is_server=*/false);
}

}  // namespace flit::bench
