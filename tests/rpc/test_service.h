// A server that tests steer and inspect through calls alone, so that it can be in another machine.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "flit/rpc/server.h"

namespace flit::testing {

// Beside kEcho.
enum TestMethod : MethodId {
  kCountedEcho = 100,  // The request starts with a uint64_t, which should never come twice.
  kWorkerEcho,
  kForward,  // Has the next shard echo the request.
  kFailNotFound,
  kDropRequest,
  kReplyTooMuch,
  kKeep,
  kEchoKept,  // Answers the kept requests whose bodies have stayed in place, and fails the others.
  kGetFigures,
};

struct ShardFigures {
  uint64_t shard;
  uint64_t counted;
  uint64_t repeated;
  uint64_t kept;
  uint64_t kept_and_cancelled;
  uint64_t held_bytes;  // Retained replies and requests that are arriving.
  uint64_t buffers_in_use;
};

struct ServiceShape {
  int threads = 1;
  uint32_t max_message_bytes = 64 << 20;
  uint32_t port = 0;
};

template <typename T>
MsgBuf Pack(Endpoint& endpoint, const T& value) {
  return endpoint.Copy(std::as_bytes(std::span(&value, 1)));
}

template <typename T>
T Unpack(std::span<const std::byte> bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof(value), bytes.size()));
  return value;
}

uint32_t PortOf(const std::string& address);
std::string WithPort(const std::string& address, uint32_t port);

class TestService {
 public:
  // Without `own_threads`, the shards are endpoints for the caller to Poll().
  TestService(EndpointOptions options, const ServiceShape& shape, bool own_threads);

  const std::string& address() const { return server_ ? server_->address() : polled_[0].address(); }
  bool Poll();

  // Stops as a crash would, with calls unanswered.
  ~TestService();

 private:
  std::optional<Server> server_;
  std::vector<Endpoint> polled_;
};

// The method of the endpoint that starts services for a remote test: a ServiceShape replaces the
// present service, and the reply is the new one's address.
inline constexpr MethodId kStartService = 1;

}  // namespace flit::testing
