// The interface through which the protocol reads and writes a peer's memory by RDMA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/transport/time.h"

namespace flit::internal {

class Registration;

// Memory that the other end of an RdmaQueue has lent.
struct RemoteBytes {
  uint64_t address = 0;
  uint32_t key = 0;
};

// One end of a reliable connection for one-sided access. It has no receive buffers. Work is
// numbered from 1, starts at Submit() and completes in order. Once the destructor has returned, the
// device touches no memory for either end's work. It must go before its transport does.
class RdmaQueue {
 public:
  enum class State : uint8_t { kUnpaired, kPairing, kReady, kBroken };
  enum class Direction : uint8_t { kRead, kWrite };

  struct Window {
    RemoteBytes bytes;
    uint64_t work = 0;  // The key is valid once this has completed.
  };

  static constexpr size_t kMostWindows = 128;
  static constexpr size_t kMostMoves = 256;
  static constexpr size_t kLongestAddress = 64;

  virtual ~RdmaQueue() = default;

  // The bytes that the other end passes to its Pair().
  virtual const std::string& address() const = 0;
  // Starts connecting, without waiting. Call it once. It checks `peer`, which need not be trusted.
  virtual void Pair(std::string_view peer) = 0;

  // Takes completions.
  virtual State Poll() = 0;
  virtual uint64_t completed() const = 0;
  virtual const absl::Status& failure() const = 0;  // Says why, once the state is kBroken.
  // Makes the next completion or change of state end the transport's Wait(). Call Poll() once more
  // afterwards, and again no later than the time that is returned.
  virtual Instant Arm() = 0;

  // Whether work can use `bytes` through `memory`, which may be null or another transport's.
  // A read into them, or any window over them, needs them `writable`.
  virtual bool Covers(const Registration* memory, std::span<const std::byte> bytes,
                      bool writable) const = 0;

  // The rest needs a queue that is ready, and memory that is covered and stays so until the work
  // has completed. A window's memory must stay until its Unbind has.

  // If this is false, it stays so until some work has completed.
  virtual bool HasRoomToMove(Direction direction) const = 0;
  // Queues a read or a write, and returns its work number. HasRoomToMove() must be true.
  virtual uint64_t Move(Direction direction, std::span<std::byte> local, const Registration* memory,
                        RemoteBytes remote) = 0;
  // Lets the other end of this queue, and nobody else, either read or write `bytes`.
  virtual absl::StatusOr<Window> Bind(Direction allowed, std::span<std::byte> bytes,
                                      const Registration* memory) = 0;
  // Queues the invalidation of a window's key, and returns its work number. It always finds room.
  virtual uint64_t Unbind(uint32_t key) = 0;
  virtual void Submit() = 0;
};

}  // namespace flit::internal
