#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "flit/transport/time.h"

namespace flit {

namespace internal {
class TransportFactory;
}

// Later releases may add fields to these structs: initialise them by name.

// "udp", the name of a transport that the program has registered, or a simulated host.
class TransportChoice {
 public:
  TransportChoice(const char* name) : name_(name) {}
  TransportChoice(std::string name) : name_(std::move(name)) {}
  TransportChoice(std::shared_ptr<internal::TransportFactory> factory)
      : factory_(std::move(factory)) {}

 private:
  friend class Endpoint;

  std::string name_;
  std::shared_ptr<internal::TransportFactory> factory_;
};

// The most that `Limits::max_message_bytes` can be.
inline constexpr size_t kLargestMessage = size_t{1} << 30;

// docs/reliability.md says what happens at each limit.
struct Limits {
  // A request or a reply. A session uses the smaller of its two ends' values.
  size_t max_message_bytes = size_t{64} << 20;
  // Calls in flight on a session, up to 16,384. The smaller of the two ends' values applies.
  uint32_t window = 1024;
  // Calls of a session that wait for the window or for the connection.
  uint32_t max_queued_calls = 65'536;
  // Sessions that others have opened to this endpoint.
  uint32_t max_sessions = 131'072;
  // Requests that are arriving, queued for a worker or in a handler, from all sessions.
  uint32_t max_active_handlers = 65'536;
  // Memory reserved for multi-packet requests; and, separately, for multi-packet replies.
  size_t reassembly_bytes = size_t{1} << 30;
  size_t reassembly_bytes_per_session = size_t{256} << 20;
  // Replies kept until their clients have them.
  size_t retained_bytes = size_t{4} << 30;
  size_t retained_bytes_per_session = size_t{2} << 30;
  // Buffer memory in use, beyond which Flit's own allocations and TryAllocate fail.
  size_t pool_bytes = SIZE_MAX;
};

enum class LogLevel : uint8_t { kInfo, kWarning, kError };

// Called on the endpoint's thread, at most ten times a second. It must not use the endpoint.
using LogSink = std::function<void(LogLevel, std::string_view)>;

struct EndpointOptions {
  TransportChoice transport = "udp";
  // "host:port" on which to accept sessions; port 0 picks one. Empty: only call out.
  std::string listen = {};
  // Threads for kOnWorker handlers, started when the first is registered.
  int workers = 1;

  Duration default_timeout = std::chrono::seconds(10);
  // A server that answers nothing for this long, while the client polls, is taken for dead.
  Duration peer_timeout = std::chrono::seconds(5);
  // A server forgets a session that has been silent this long. The client reconnects when needed.
  Duration session_lease = std::chrono::seconds(60);
  // How long RunOnce keeps polling before it sleeps. kForever: pure busy polling.
  Duration spin = std::chrono::microseconds(100);

  Limits limits = {};
  // Unset: warnings and errors go to stderr.
  LogSink log = {};
  // For testing: drops each packet sent and each packet received with this probability.
  double inject_loss = 0;
};

}  // namespace flit
