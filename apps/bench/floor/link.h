// The interface between the floor and a device. The floor is the benchmark's traffic on the bare
// device, with none of Flit in its path.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace flit::bench {

// How much a device carries without loss, and the batch sizes at which it is fastest.
struct LinkLimits {
  size_t packet_bytes = 0;    // The largest datagram.
  size_t window_bytes = 0;    // What may be on its way to this end.
  size_t window_packets = 0;  // The same, for small packets.
  // Sending once this much is staged lets both ends work at the same time.
  size_t flush_messages = 0;
  size_t flush_bytes = 0;
};

// Unreliable datagrams between two processes, straight on the device. Nothing blocks.
class Link {
 public:
  using Packet = std::span<const std::byte>;

  // A packet whose head and tail may be in separate memory.
  struct SplitPacket {
    Packet head;
    Packet tail;
  };

  virtual ~Link() = default;

  virtual LinkLimits limits() const = 0;

  // Says where all tails will lie from now on, for a device that reads only registered memory.
  virtual absl::Status TakeTailsFrom(Packet /*memory*/) { return absl::OkStatus(); }

  // Stages a packet of `head_bytes` followed by `tail`, and returns where to write the former,
  // which must be done before the next call. `tail` must last until Flush().
  virtual std::byte* Stage(size_t head_bytes, Packet tail) = 0;

  // Sends what is staged. What the device refuses is lost.
  virtual void Flush() = 0;

  // Returns a burst, valid until the next receive. `expected` bounds how many may be on their way.
  virtual std::span<const Packet> Receive(size_t expected) = 0;

  // Receives packets of `head_bytes` and up to `tail_bytes`. A device that can do so puts their
  // tails one after another into `destination`, whichever packets they turn out to be.
  virtual std::span<const SplitPacket> ReceiveSplit(size_t head_bytes, size_t tail_bytes,
                                                    std::span<std::byte> destination);

 protected:
  std::vector<SplitPacket> split_;
};

}  // namespace flit::bench
