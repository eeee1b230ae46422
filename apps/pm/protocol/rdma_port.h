// What the client and the service need of RDMA, so that neither has to link libibverbs. An offer
// and its answer are opaque here, and travel in the call that opens a handle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/rpc/endpoint.h"

namespace flit::pm {
namespace internal {

class Pipe;

// A client's end of a connection, before it is connected.
class Initiator {
 public:
  virtual ~Initiator() = default;

  virtual std::string Offer() const = 0;

  // Connects, and gives a pipe on `path` that sends through `calls` whatever RDMA cannot do.
  // `timeout` is that of OpenOptions. `done` runs from a poll, and this object lives until then.
  virtual void Connect(Endpoint& endpoint, std::string answer, Path path,
                       std::shared_ptr<Pipe> calls, Duration timeout,
                       Function<void(absl::StatusOr<std::shared_ptr<Pipe>>)> done) = 0;
};

// A server's end of a connection. Once it is destroyed, on any thread, no write through it can
// land.
class Target {
 public:
  virtual ~Target() = default;

  virtual std::string Answer() const = 0;
  // Why the connection cannot carry persistent flushes, for a user to read. Empty if it can.
  virtual std::string WhyNotNative() const = 0;
};

struct Exposure {
  std::span<std::byte> memory;  // All that the client can reach.
  uint64_t offset = 0;          // In the region, of its first byte.
  bool native = false;          // It is real persistent memory, and the native path is wanted.
};

}  // namespace internal

// Thread-safe.
class Rdma {
 public:
  virtual ~Rdma() = default;

  virtual absl::StatusOr<std::unique_ptr<internal::Initiator>> NewInitiator() = 0;

  // May block. `offer` is any bytes from a client.
  virtual absl::StatusOr<std::unique_ptr<internal::Target>> Expose(
      const internal::Exposure& exposure, std::string_view offer) = 0;
};

}  // namespace flit::pm
