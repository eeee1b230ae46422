// The names under which an endpoint's statistics are published.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "flit/rpc/stats.h"

namespace flit::internal::figures {

template <typename Stats>
struct Figure {
  const char* name;  // Counters end in _total, and the rest are gauges.
  uint64_t Stats::* value;
  const char* help;
};

using S = EndpointStats;
inline constexpr auto kFigures = std::to_array<Figure<S>>({
    {"calls_started_total", &S::calls_started, "Calls made."},
    {"calls_succeeded_total", &S::calls_succeeded, "Calls made that got a reply."},
    {"calls_failed_total", &S::calls_failed, "Calls made that ended with an error."},
    {"client_sessions", &S::client_sessions, "Sessions to other endpoints."},
    {"credit_stalls_total", &S::credit_stalls, "Times that a session had data but no credit."},
    {"loss_timeouts_total", &S::loss_timeouts, "Times that a session asked a quiet peer."},
    {"handler_runs_total", &S::handler_runs, "Calls given to a handler."},
    {"calls_refused_total", &S::calls_refused, "Calls turned away without running."},
    {"replies_evicted_total", &S::replies_evicted,
     "Replies dropped before their clients had them."},
    {"server_sessions", &S::server_sessions, "Sessions from other endpoints."},
    {"shared_memory_peers", &S::shared_memory_peers, "Endpoints that it shares memory with."},
    {"active_handlers", &S::active_handlers, "Requests that are arriving, queued or in a handler."},
    {"retained_bytes", &S::retained_bytes, "Replies kept until their clients have them."},
    {"client_streams", &S::client_streams, "Streams open to other endpoints."},
    {"server_streams", &S::server_streams, "Streams open from other endpoints."},
    {"stream_messages_written_total", &S::stream_messages_written, "Messages written to streams."},
    {"stream_messages_read_total", &S::stream_messages_read, "Messages read from streams."},
    {"stream_bytes", &S::stream_bytes, "Memory set aside for the windows of fast streams."},
    {"stream_queued_bytes", &S::stream_queued_bytes, "Messages written to streams, not yet sent."},
    {"packets_sent_total", &S::packets_sent, "Packets sent."},
    {"packets_received_total", &S::packets_received, "Packets received."},
    {"retransmits_total", &S::retransmits, "Requests, replies and pieces sent or asked for again."},
    {"tx_copied_bytes_total", &S::tx_bytes_copied, "Payload copied into device buffers."},
    {"rx_copied_bytes_total", &S::rx_bytes_copied, "Payload copied out of device buffers."},
    {"reassembly_bytes", &S::reassembly_bytes, "Memory reserved for multi-packet messages."},
    {"pool_bytes", &S::pool_bytes, "Memory mapped by the buffer pool."},
    {"buffers_in_use", &S::buffers_in_use, "Pool buffers that are held."},
    {"bulk_bytes_total", &S::bulk_bytes, "Payload moved through bulk handles."},
    {"congestion_marks_total", &S::congestion_marks, "ECN marks that this client has heeded."},
    {"packets_reordered_total", &S::packets_reordered,
     "Packets that waited for one they overtook."},
    {"rail_failures_total", &S::rail_failures, "Times that a session took a rail down."},
});

using R = RdmaStats;
inline constexpr auto kRdmaFigures = std::to_array<Figure<R>>({
    {"rdma_written_bytes_total", &R::bytes_written, "Payload moved by RDMA WRITE."},
    {"rdma_read_bytes_total", &R::bytes_read, "Payload fetched by RDMA READ."},
    {"rdma_fallbacks_total", &R::fallbacks, "Transfers that RDMA left to datagrams."},
    {"rdma_connections", &R::connections, "RC queue pairs."},
    {"rdma_connections_made_total", &R::connections_made, "RC queue pairs made."},
    {"rdma_connections_evicted_total", &R::connections_evicted, "Those closed to make room."},
    {"rdma_connections_broken_total", &R::connections_broken, "Those that failed or stalled."},
});

using C = RegistrationStats;
inline constexpr auto kCacheFigures = std::to_array<Figure<C>>({
    {"registration_hits_total", &C::hits, "Registrations found in the cache."},
    {"registration_misses_total", &C::misses, "Registrations made for RDMA."},
    {"registration_evictions_total", &C::evictions, "Registrations dropped to make room."},
    {"registration_entries", &C::entries, "Registrations in the cache."},
    {"registration_bytes", &C::bytes, "Memory that the cache keeps registered."},
});

inline constexpr auto kDrops = std::to_array<std::pair<const char*, uint64_t DropStats::*>>({
    {"malformed", &DropStats::malformed},
    {"unknown_session", &DropStats::unknown_session},
    {"duplicate", &DropStats::duplicate},
    {"device_receive", &DropStats::device_receive},
    {"device_send", &DropStats::device_send},
    {"unauthenticated", &DropStats::unauthenticated},
    {"unproven_address", &DropStats::unproven_address},
});

}  // namespace flit::internal::figures
