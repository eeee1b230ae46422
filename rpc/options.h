// The options of an endpoint. Later releases may add fields: initialise them by name.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flit/base/log_sink.h"
#include "flit/rpc/context/interceptor.h"
#include "flit/transport/time.h"

namespace flit {

namespace internal {
class KeySource;
class TransportFactory;
struct HandshakeSetup;
struct OpenedRails;
}  // namespace internal

// "auto", "udp", "shm", the name of a transport that the program has registered, or a simulated
// host. "auto" is kernel UDP, except that a session within one host moves to shared memory.
class TransportChoice {
 public:
  TransportChoice(const char* name) : name_(name) {}
  TransportChoice(std::string name) : name_(std::move(name)) {}
  TransportChoice(std::shared_ptr<internal::TransportFactory> factory)
      : factory_(std::move(factory)) {}

 private:
  friend struct internal::OpenedRails;

  std::string name_;
  std::shared_ptr<internal::TransportFactory> factory_;
};

// No keys, or a Keyring from flit/rpc/security/keyring.h, which converts to this.
class KeyChoice {
 public:
  KeyChoice() = default;
  explicit operator bool() const { return source_ != nullptr; }

 private:
  friend class Keyring;
  friend struct internal::HandshakeSetup;

  explicit KeyChoice(std::shared_ptr<internal::KeySource> source) : source_(std::move(source)) {}

  std::shared_ptr<internal::KeySource> source_;
};

// The most that `Limits::max_message_bytes` can be.
inline constexpr size_t kMaxMessageBytes = size_t{1} << 30;

inline constexpr double kNoRateLimit = std::numeric_limits<double>::infinity();
// In bits per second. At a lower rate, a server would think that a large request had stalled.
inline constexpr double kMinRateLimit = 100e3;

// docs/reliability.md says what happens at each limit.
struct Limits {
  // The largest request or reply. A session uses the smaller of its two ends' values.
  size_t max_message_bytes = size_t{64} << 20;
  // Calls in flight on a session, up to 16,384. The smaller of the two ends' values applies.
  uint32_t window = 1024;
  // Calls of a session that wait for the window or for the connection.
  uint32_t max_queued_calls = 65'536;
  // Sessions that others have opened to this endpoint.
  uint32_t max_sessions = 1'048'576;
  // Requests that are arriving, queued for a worker or in a handler, from all sessions.
  uint32_t max_active_handlers = 65'536;
  // Memory reserved for multi-packet requests; and, separately, for multi-packet replies.
  size_t reassembly_bytes = size_t{1} << 30;
  size_t reassembly_bytes_per_session = size_t{256} << 20;
  // Memory for replies kept until their clients have them. At the limit, new calls are refused.
  size_t retained_bytes = size_t{4} << 30;
  size_t retained_bytes_per_session = size_t{2} << 30;
  // Buffer memory in use, beyond which Flit's own allocations and TryAllocate fail.
  size_t pool_bytes = SIZE_MAX;
  // One session's part of `max_active_handlers`. It is also never more than two windows.
  uint32_t max_active_handlers_per_session = UINT32_MAX;
  // Streams that others have open to this endpoint; and, separately, that it has open to others.
  uint32_t max_streams = 262'144;
  uint32_t max_streams_per_session = 131'072;
  // Memory for the unread messages of fast streams, beyond the 16 KiB that every stream may hold.
  size_t stream_bytes = size_t{256} << 20;
  // Streams whose handlers are kOnWorker. Each has a thread to itself.
  uint32_t max_stream_threads = 1024;
};

// docs/congestion.md explains these. A session's client paces it, in both directions.
struct CongestionOptions {
  // False leaves only a fixed credit for each session, and the rate limit.
  bool enabled = true;
  // Every session's limit until Session::SetRateLimit changes it.
  double session_limit_bits_per_s = kNoRateLimit;

  // Bytes that one session, and all together, may have on their way to this endpoint. Unset: what
  // suits the transport. Raise them where the bandwidth-delay product is larger.
  std::optional<uint32_t> session_credit_bytes = {};
  std::optional<uint32_t> receive_budget_bytes = {};

  // Timely's thresholds: these, or the multiples of the session's base RTT where those are larger.
  Duration low_rtt = std::chrono::microseconds(50);
  Duration high_rtt = std::chrono::microseconds(500);
  double low_per_base_rtt = 3;
  double high_per_base_rtt = 10;

  double step_bits_per_s = 50e6;  // The additive increase, at most, in each round.
  double decrease = 0.01;         // The multiplicative decrease between the thresholds.
  double high_decrease = 0.12;    // The same above the high one.
  double loss_decrease = 0.03;    // The least that a lost packet takes off the rate.
  double min_bits_per_s = 1e6;
  Duration gradient_unit = std::chrono::microseconds(50);
  double gradient_smoothing = 0.875;
  int hyperactive_after = 5;  // Falling samples in a row, after which the step is multiplied.
  int hyperactive_factor = 5;
  bool fairness_patch = true;
  // Lets switches mark packets rather than drop them, in sessions whose two ends both allow it.
  bool ecn = true;
};

// Each saves work in the common case and changes no result. Turn one off only to measure it.
struct Shortcuts {
  bool batched_timestamps = true;    // One clock reading for a burst of packets.
  bool timely_bypass = true;         // No rate computation while the path is uncongested.
  bool pacer_bypass = true;          // No pacing while the rate is unlimited.
  bool preallocated_replies = true;  // Request::Allocate and Copy use the pool, not the heap.
  bool in_place_requests = true;     // A single-packet request stays in its receive buffer.
  bool packet_sharing = true;        // Calls and replies that are ready together share a packet.
};

// docs/bulk.md explains these. They matter only on verbs, and without keys.
struct RdmaOptions {
  // False keeps every byte on datagrams.
  bool enabled = true;
  // A request or reply above this goes by RDMA. The larger of the two ends' values applies.
  size_t rendezvous_bytes = 64 * 1024;
  // The most that one READ or WRITE moves: from 4 KiB to 64 MiB.
  uint32_t chunk_bytes = 256 * 1024;
  // RC queue pairs, over all rails. A transfer that finds them all in use goes by datagrams.
  uint32_t max_connections = 256;
  // Zeroes a buffer before a client may write to it by RDMA. Otherwise a client that only claims to
  // have written could expose its earlier contents. False saves the time, for trusted clients.
  bool clear_lent_buffers = true;
  // What stays registered of the regions that are Pinning::kOnDemand.
  size_t cache_entries = 1024;
  size_t cache_bytes = size_t{1} << 30;
};

// A further address or device of an endpoint. See docs/rails.md.
struct RailOptions {
  // Unset: the endpoint's own.
  std::optional<TransportChoice> transport = {};
  // The "host:port" to bind; port 0 picks one. Empty, for an endpoint that only calls out: any.
  std::string address = {};
};

struct EndpointOptions {
  TransportChoice transport = "auto";
  // "host:port" on which to accept sessions; port 0 picks one. Empty: only call out.
  std::string listen = {};
  // Up to seven more rails, beside the one that `transport` and `listen` make.
  std::vector<RailOptions> rails = {};
  // With keys, every session in either direction is authenticated and encrypted.
  KeyChoice keys = {};
  // Threads for kOnWorker handlers, started when the first is registered.
  int workers = 1;

  SaturatingDuration default_timeout = std::chrono::seconds(10);
  // A server that answers nothing for this long, while the client polls, is taken for dead.
  Duration peer_timeout = std::chrono::seconds(5);
  // A server forgets a session that has been silent this long. The client reconnects when needed.
  Duration session_lease = std::chrono::seconds(60);
  // How long RunOnce keeps polling before it sleeps. kForever: pure busy polling.
  SaturatingDuration spin = std::chrono::microseconds(100);

  // A Bulk up to this size that is only readable is copied into its call. At most 64 KiB.
  size_t inline_bulk_bytes = 4096;

  Limits limits = {};
  CongestionOptions congestion = {};
  RdmaOptions rdma = {};
  Shortcuts shortcuts = {};
  // Unset: warnings and errors go to stderr.
  LogSink log = {};
  // Fills in EndpointStats::methods, at the cost of two clock readings for each call served.
  bool method_stats = false;
  // For testing: drops each packet sent and each packet received with this probability.
  double inject_loss = 0;
  // For testing: drops each packet sent with the probability that is there at that time. It must
  // outlive the endpoint, and only the endpoint's thread may change it.
  const double* inject_send_loss = nullptr;
  // For testing: holds each packet sent and each packet received for a random time up to this.
  Duration inject_jitter = {};
  // A session that has been idle this long pings its server before it sends a call, so that a
  // restart meanwhile loses none. That costs the call a round trip. kForever: never.
  SaturatingDuration check_after_idle = std::chrono::milliseconds(500);
  Interceptors interceptors = {};
  // Whether clients may ask for the typed services and their .proto files.
  bool reflection = true;
  // Whether clients may ask for the statistics, the sessions and the names of the methods.
  bool remote_stats = true;
};

}  // namespace flit
