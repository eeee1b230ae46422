// Programs name these fields, and C++ makes them do so in order. New ones may come anywhere.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>

#include "flit/apps/pm/log.h"
#include "flit/apps/pm/service.h"
#include "flit/rpc/server.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/sim/network.h"
#include "flit/transport/verbs/verbs.h"

namespace flit {
namespace {

#define F(field) static_cast<const void*>(&value.field)
#define EXPECT_FIELDS(Struct, ...)                                           \
  {                                                                          \
    const Struct value = {};                                                 \
    EXPECT_TRUE(std::ranges::is_sorted(std::array{__VA_ARGS__})) << #Struct; \
  }

TEST(ApiFields, StructsKeepTheirFieldsInOrder) {
  EXPECT_FIELDS(Limits, F(max_message_bytes), F(window), F(max_queued_calls), F(max_sessions),
                F(max_active_handlers), F(reassembly_bytes), F(reassembly_bytes_per_session),
                F(retained_bytes), F(retained_bytes_per_session), F(pool_bytes));
  EXPECT_FIELDS(CongestionOptions, F(enabled), F(session_limit_bits_per_s), F(session_credit_bytes),
                F(receive_budget_bytes), F(low_rtt), F(high_rtt), F(low_per_base_rtt),
                F(high_per_base_rtt), F(step_bits_per_s), F(decrease), F(high_decrease),
                F(loss_decrease), F(min_bits_per_s), F(gradient_unit), F(gradient_smoothing),
                F(hyperactive_after), F(hyperactive_factor), F(fairness_patch));
  EXPECT_FIELDS(Shortcuts, F(batched_timestamps), F(timely_bypass), F(pacer_bypass),
                F(preallocated_replies), F(in_place_requests), F(packet_sharing));
  EXPECT_FIELDS(RdmaOptions, F(enabled), F(rendezvous_bytes), F(chunk_bytes), F(max_connections),
                F(clear_lent_buffers), F(cache_entries), F(cache_bytes));
  EXPECT_FIELDS(RailOptions, F(transport), F(address));
  EXPECT_FIELDS(EndpointOptions, F(transport), F(listen), F(rails), F(keys), F(workers),
                F(default_timeout), F(peer_timeout), F(session_lease), F(spin),
                F(inline_bulk_bytes), F(limits), F(congestion), F(rdma), F(shortcuts), F(log),
                F(method_stats), F(inject_loss));
  EXPECT_FIELDS(CallOptions, F(timeout), F(deadline), F(reply_buffer), F(bulk));
  EXPECT_FIELDS(CallLimits, F(timeout), F(deadline));
  EXPECT_FIELDS(Peer, F(address), F(session), F(key));
  EXPECT_FIELDS(MethodDefinition, F(id), F(name), F(run_on), F(handler));
  EXPECT_FIELDS(ServerOptions, F(listen), F(threads), F(workers), F(cpus), F(pin_threads),
                F(endpoint));
  EXPECT_FIELDS(DropStats, F(malformed), F(unknown_session), F(duplicate), F(device_receive),
                F(device_send), F(unauthenticated));
  EXPECT_FIELDS(MethodStats, F(id), F(name), F(started), F(answered), F(latencies),
                F(total_latency));
  EXPECT_FIELDS(RegistrationStats, F(hits), F(misses), F(evictions), F(entries), F(bytes));
  EXPECT_FIELDS(RdmaStats, F(bytes_written), F(bytes_read), F(fallbacks), F(connections),
                F(connections_made), F(connections_evicted), F(connections_broken));
  EXPECT_FIELDS(EndpointStats, F(calls_started), F(calls_succeeded), F(calls_failed),
                F(client_sessions), F(credit_stalls), F(loss_timeouts), F(handler_runs),
                F(calls_refused), F(replies_evicted), F(server_sessions), F(active_handlers),
                F(retained_bytes), F(packets_sent), F(packets_received), F(retransmits),
                F(tx_bytes_copied), F(rx_bytes_copied), F(reassembly_bytes), F(pool_bytes),
                F(buffers_in_use), F(longest_poll_gap), F(drops), F(methods), F(bulk_bytes),
                F(rail_failures), F(rdma), F(registrations));
  EXPECT_FIELDS(RailStats, F(address), F(up), F(leads), F(rtt), F(rate_bits_per_s), F(bytes),
                F(failures));
  EXPECT_FIELDS(SessionStats, F(rtt), F(min_rtt), F(latest_rtt), F(rtt_samples), F(rate_bits_per_s),
                F(packet_bytes), F(credit_bytes), F(bytes_in_flight), F(calls_in_flight),
                F(backlog), F(credit_stalls), F(retransmits), F(reconnects), F(key), F(rails));
  EXPECT_FIELDS(DpdkOptions, F(eal_args), F(port), F(address), F(gateway), F(mtu), F(queues),
                F(zero_copy), F(interrupts), F(name));
  EXPECT_FIELDS(VerbsOptions, F(device), F(port), F(gid), F(mtu), F(traffic_class),
                F(service_level), F(name));
  EXPECT_FIELDS(sim::Link, F(bits_per_s), F(delay));
  EXPECT_FIELDS(sim::Faults, F(loss), F(loss_burst), F(burst_length), F(duplication), F(reordering),
                F(reorder_delay), F(long_delay), F(longest_delay), F(path_mtu), F(rdma_failure));
  EXPECT_FIELDS(sim::NetworkOptions, F(seed), F(switch_buffer_bytes), F(trunk));
  EXPECT_FIELDS(sim::HostOptions, F(link), F(mtu), F(rack), F(transmit_queue), F(receive_queue),
                F(rdma));
  EXPECT_FIELDS(sim::Datagram, F(from), F(to), F(bytes));
  EXPECT_FIELDS(sim::NetworkStats, F(packets_sent), F(fault_drops), F(switch_drops),
                F(receive_drops), F(queued_bytes), F(payloads_changed_early), F(rdma_queues_made));
  EXPECT_FIELDS(pm::Range, F(offset), F(length));
  EXPECT_FIELDS(pm::OpenOptions, F(access), F(range), F(mirror), F(if_epoch), F(rdma), F(path),
                F(quorum), F(timeout), F(max_queued_bytes));
  EXPECT_FIELDS(pm::RegionInfo, F(size), F(range), F(access), F(epoch), F(durability), F(path),
                F(path_reason));
  EXPECT_FIELDS(pm::ReplicaInfo, F(address), F(status), F(behind));
  EXPECT_FIELDS(pm::RegionStats, F(calls), F(rdma_writes), F(rdma_reads), F(rdma_flushes),
                F(rdma_atomic_writes), F(repaired_bytes));
  EXPECT_FIELDS(pm::LogOptions, F(verify));
  EXPECT_FIELDS(pm::LogRecord, F(position), F(bytes));
  EXPECT_FIELDS(pm::LogPage, F(records), F(next));
  EXPECT_FIELDS(pm::RegionSpec, F(name), F(path), F(size));
  EXPECT_FIELDS(pm::Grant, F(key), F(region), F(access), F(range));
  EXPECT_FIELDS(pm::ServiceOptions, F(regions), F(grants), F(emulated), F(rdma),
                F(allow_cleartext_rdma), F(client_bytes_per_s));
  EXPECT_FIELDS(pm::ServiceStats, F(requests), F(drains), F(syncs), F(handles));
}

}  // namespace
}  // namespace flit
