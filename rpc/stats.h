// Statistics of endpoints and sessions. A field marked "Now" is a present value, not a running
// total. Later releases may add fields at the end of each struct.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "flit/transport/time.h"

namespace flit {

// Packets discarded, by reason.
struct DropStats {
  uint64_t malformed = 0;         // Not a valid packet, or one that breaks the protocol.
  uint64_t unknown_session = 0;   // For a session that is gone or never was.
  uint64_t duplicate = 0;         // Seen before, or too late to tell.
  uint64_t device_receive = 0;    // Dropped by the transport: a bad checksum or length.
  uint64_t device_send = 0;       // The device would not take it.
  uint64_t unauthenticated = 0;   // Not sealed by its session, or a handshake without a valid key.
  uint64_t unproven_address = 0;  // From an address that the client has not proved.
};

// The calls that reached one method's handler, or its queue for a worker.
struct MethodStats {
  static constexpr size_t kBuckets = 26;
  // 1 us, 2 us, 4 us and so on. The last bucket has no bound.
  static constexpr Duration BucketBound(size_t bucket) {
    return std::chrono::microseconds(int64_t{1} << bucket);
  }

  uint32_t id = 0;
  std::string name;
  uint64_t started = 0;
  // Answers by absl::StatusCode. One whose client had stopped waiting counts as CANCELLED.
  std::array<uint64_t, 17> answered = {};
  // The time from a whole request to its answer, counted in the first bucket that covers it.
  std::array<uint64_t, kBuckets> latencies = {};
  Duration total_latency = {};
};

// The cache of registrations for memory that is Pinning::kOnDemand.
struct RegistrationStats {
  uint64_t hits = 0;
  uint64_t misses = 0;  // Registrations made, those of memory outside any region included.
  uint64_t evictions = 0;
  uint64_t entries = 0;  // Now.
  uint64_t bytes = 0;    // Now.
};

struct RdmaStats {
  uint64_t bytes_written = 0;  // By this endpoint as a client, or by its clients.
  uint64_t bytes_read = 0;     // By this endpoint as a client. A server cannot see reads.
  uint64_t fallbacks = 0;      // Transfers of this client's that were left to datagrams.
  uint64_t connections = 0;    // Now: RC queue pairs.
  uint64_t connections_made = 0;
  uint64_t connections_evicted = 0;
  uint64_t connections_broken = 0;  // By an error or a stall that this end saw.
};

struct EndpointStats {
  // As a client.
  uint64_t calls_started = 0;
  uint64_t calls_succeeded = 0;
  uint64_t calls_failed = 0;
  uint64_t client_sessions = 0;  // Now.
  uint64_t credit_stalls = 0;    // Times that a session had data to move but no credit.
  uint64_t loss_timeouts = 0;    // Times that a session asked a quiet peer what had arrived.

  // As a server.
  uint64_t handler_runs = 0;
  uint64_t calls_refused = 0;
  uint64_t replies_evicted = 0;
  uint64_t server_sessions = 0;  // Now.
  uint64_t active_handlers = 0;  // Now: requests that are arriving, queued or in a handler.
  uint64_t retained_bytes = 0;   // Now: replies kept until their clients have them.

  // In both roles.
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t retransmits = 0;        // Requests, replies and pieces sent or asked for again.
  uint64_t tx_bytes_copied = 0;    // Payload copied into device buffers rather than gathered.
  uint64_t rx_bytes_copied = 0;    // Payload copied out of device buffers.
  uint64_t reassembly_bytes = 0;   // Now: reserved for multi-packet messages.
  uint64_t pool_bytes = 0;         // Now: mapped by the buffer pool.
  uint64_t buffers_in_use = 0;     // Now: pool buffers held by the application or by Flit.
  Duration longest_poll_gap = {};  // The longest time between polls, sleep in RunOnce aside.
  DropStats drops;
  std::vector<MethodStats> methods;  // Empty without EndpointOptions::method_stats.
  // Through bulk handles: what a client has sent or received, and a server's finished transfers.
  uint64_t bulk_bytes = 0;
  uint64_t rail_failures = 0;  // Times that a session took one of its rails down.
  RdmaStats rdma;
  RegistrationStats registrations;
  uint64_t congestion_marks = 0;     // ECN marks that this client has seen, or been told of.
  uint64_t packets_reordered = 0;    // Packets that waited for one that they had overtaken.
  uint64_t shared_memory_peers = 0;  // Now: pairs of rings, each shared with one other endpoint.
  uint64_t client_streams = 0;       // Now.
  uint64_t server_streams = 0;       // Now.
  uint64_t stream_messages_written = 0;
  uint64_t stream_messages_read = 0;
  uint64_t stream_bytes = 0;         // Now: the part of Limits::stream_bytes that streams hold.
  uint64_t stream_queued_bytes = 0;  // Now: written to streams, and not yet sent.
};

// One of the rails of a session's present connection.
struct RailStats {
  std::string address;
  bool up = false;
  bool leads = false;  // It carries the calls, and SessionStats describes it.
  Duration rtt = {};
  double rate_bits_per_s = 0;
  uint64_t bytes = 0;  // Bytes of large transfers sent or asked for on it.
  uint64_t failures = 0;
};

enum class SessionState : uint8_t {
  kConnecting,  // Calls queue until the session is up.
  kConnected,
  kUnreachable,  // The server is down or refuses. Calls fail at once; the session keeps trying.
  kClosed,       // For good: the address is invalid, or the endpoint is gone.
};

struct SessionStats {
  Duration rtt = {};  // Smoothed. Zero before the first sample.
  Duration min_rtt = {};
  Duration latest_rtt = {};
  uint64_t rtt_samples = 0;
  double rate_bits_per_s = 0;  // The pacing rate. Infinity while nothing limits it.
  uint64_t packet_bytes = 0;   // The largest datagram that the path is known to carry.
  uint64_t credit_bytes = 0;   // What the server allows to be unacknowledged.
  uint64_t bytes_in_flight = 0;
  uint64_t calls_in_flight = 0;
  uint64_t backlog = 0;  // Calls not yet sent.
  uint64_t credit_stalls = 0;
  uint64_t retransmits = 0;
  uint64_t reconnects = 0;
  std::string key;               // The name of the key that the present connection was opened with.
  std::vector<RailStats> rails;  // Empty unless it has several addresses, and is connected.
  // Whether the present connection uses shared memory, and if it does not, why.
  bool shared_memory = false;
  std::string why_not_shared_memory;
};

}  // namespace flit
