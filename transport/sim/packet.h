// A simulated datagram, with its bytes after it. Each is a separate heap block, so that
// AddressSanitizer catches a receive buffer that is used too late.
#pragma once

#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include "flit/transport/time.h"

namespace flit::internal {

struct SimAddress {
  uint32_t host = 0;
  uint32_t port = 0;

  friend auto operator<=>(SimAddress, SimAddress) = default;
};

struct SimPacket {
  struct Release {
    void operator()(SimPacket* packet) const {
      if (packet->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      packet->~SimPacket();
      operator delete(packet);
    }
  };
  using Ptr = std::unique_ptr<SimPacket, Release>;

  static Ptr Make(size_t capacity) {
    return Ptr(new (operator new(sizeof(SimPacket) + capacity)) SimPacket);
  }

  std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
  std::span<std::byte> bytes() { return {data(), size}; }
  // With Ethernet's preamble, header, checksum and gap, and the IPv4 and UDP headers.
  uint32_t wire_size() const { return size + 66; }

  std::atomic<uint32_t> references = 1;
  uint32_t size = 0;
  SimAddress from;
  SimAddress to;
  Instant arrived_at;
  bool lost_in_crash = false;
  bool ecn_capable = false;
  bool marked = false;
  bool is_bounce = false;  // It is on its way back, because its port was closed.
  std::shared_ptr<std::atomic<uint32_t>> pins;  // Its socket's count of pins, once pinned.
};

}  // namespace flit::internal
