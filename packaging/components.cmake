# Made from the BUILD files by `bazel run //packaging:update_components`. Do not edit.
set(FLIT_VERSION 0.2.0)

_flit_component(flit lib/libflit.a include "" "absl_status;absl_statusor;absl_strings;absl_str_format;absl_flat_hash_map;absl_flat_hash_set;absl_inlined_vector;absl_cord;absl_time;libcares")
_flit_sources(flit base_base ""
  base/descriptor.cc
  base/die.cc
  base/environment.cc
  base/exception_barrier.cc
  base/fast_clock.cc
  base/fork.cc
  base/log.cc
  base/object_pool.cc
  base/privileges.cc
  base/processor.cc
  base/range_set.cc
  base/thread.cc
  base/timers.cc)
_flit_sources(flit cc_cc ""
  cc/random_loss.cc
  cc/rate_control.cc
  cc/timely.cc
  cc/timing_wheel.cc)
_flit_sources(flit rpc_core "-fno-tree-slp-vectorize"
  rpc/api/channel.cc
  rpc/api/check_options.cc
  rpc/api/dispatch_thread.cc
  rpc/api/endpoint.cc
  rpc/api/health.cc
  rpc/api/inspection.cc
  rpc/api/mailbox.cc
  rpc/api/memory_region.cc
  rpc/api/metrics.cc
  rpc/api/open_rails.cc
  rpc/api/pending_call.cc
  rpc/api/server.cc
  rpc/api/session.cc
  rpc/runtime/bulk_handle.cc
  rpc/runtime/cancel_watches.cc
  rpc/runtime/core.cc
  rpc/runtime/dispatcher.cc
  rpc/runtime/health_service.cc
  rpc/runtime/inbox.cc
  rpc/runtime/request.cc
  rpc/runtime/sleep.cc
  rpc/runtime/task.cc
  rpc/runtime/unseal.cc
  rpc/runtime/worker_pool.cc
  rpc/streams/carrier.cc
  rpc/streams/client_carrier.cc
  rpc/streams/client_end.cc
  rpc/streams/client_streams.cc
  rpc/streams/handler_threads.cc
  rpc/streams/hub.cc
  rpc/streams/inflow.cc
  rpc/streams/outflow.cc
  rpc/streams/server_carrier.cc
  rpc/streams/server_end.cc
  rpc/streams/server_streams.cc
  rpc/streams/stream.cc
  rpc/streams/stream_end.cc
  rpc/streams/waiting.cc)
_flit_sources(flit rpc_protocol "-fno-tree-slp-vectorize"
  rpc/client/client.cc
  rpc/client/client_calls.cc
  rpc/client/client_context.cc
  rpc/client/client_extras.cc
  rpc/client/client_session.cc
  rpc/client/client_transfers.cc
  rpc/client/connection.cc
  rpc/client/connector.cc
  rpc/client/not_run.cc
  rpc/client/session_rails.cc
  rpc/client/session_states.cc
  rpc/client/small_calls.cc
  rpc/client/watchdog.cc
  rpc/context/interceptor.cc
  rpc/context/metadata.cc
  rpc/context/parent.cc
  rpc/context/tracing.cc
  rpc/handshake/client_handshake.cc
  rpc/handshake/handshake_setup.cc
  rpc/handshake/key_offers.cc
  rpc/handshake/server_identity.cc
  rpc/handshake/siphash.cc
  rpc/handshake/targets.cc
  rpc/link/client_link.cc
  rpc/link/packet_writer.cc
  rpc/link/path_mtu.cc
  rpc/link/rail.cc
  rpc/link/resequencer.cc
  rpc/link/server_link.cc
  rpc/memory/block.cc
  rpc/memory/buffer_pool.cc
  rpc/memory/memory_budget.cc
  rpc/memory/msg_buf.cc
  rpc/memory/registration_cache.cc
  rpc/memory/slab.cc
  rpc/rdma/borrower.cc
  rpc/rdma/lender.cc
  rpc/rdma/rdma_connections.cc
  rpc/server/answer_writer.cc
  rpc/server/call_parts.cc
  rpc/server/handler_table.cc
  rpc/server/kept_replies.cc
  rpc/server/orders.cc
  rpc/server/reply_context.cc
  rpc/server/request_context.cc
  rpc/server/server_calls.cc
  rpc/server/server_session.cc
  rpc/server/server_transfers.cc
  rpc/server/session_table.cc
  rpc/server/verdict.cc
  rpc/transfer/bulk_layout.cc
  rpc/transfer/context.cc
  rpc/transfer/manifest.cc
  rpc/transfer/reassembly.cc
  rpc/wire/packet.cc)
_flit_sources(flit rpc_rpc "-fno-tree-slp-vectorize"
  rpc/cluster/address_file.cc
  rpc/cluster/discovery.cc
  rpc/cluster/hedges.cc
  rpc/cluster/membership.cc
  rpc/cluster/outliers.cc
  rpc/cluster/picker.cc
  rpc/cluster/replica_channel.cc
  rpc/cluster/replica_set.cc
  rpc/cluster/router.cc
  rpc/cluster/router_upkeep.cc)
_flit_sources(flit transport_names_names ""
  transport/names/name_cache.cc
  transport/names/name_query.cc)
_flit_sources(flit transport_shm_shm ""
  transport/shm/neighbor.cc
  transport/shm/neighbors.cc
  transport/shm/rendezvous.cc
  transport/shm/segment.cc
  transport/shm/shm_transport.cc)
_flit_sources(flit transport_transport ""
  transport/address.cc
  transport/jittery.cc
  transport/lossy.cc
  transport/rail_set.cc
  transport/registry.cc
  transport/shared_port.cc)
_flit_sources(flit transport_udp_udp ""
  transport/udp/control_messages.cc
  transport/udp/datagram_memory.cc
  transport/udp/full_run_check.cc
  transport/udp/peer_lookup.cc
  transport/udp/receive_pool.cc
  transport/udp/socket_address.cc
  transport/udp/spare_sockets.cc
  transport/udp/udp_receiver.cc
  transport/udp/udp_sender.cc
  transport/udp/udp_socket.cc
  transport/udp/udp_transport.cc)

_flit_component(protobuf lib/libflit-protobuf.a include "flit" "protobuf")
_flit_sources(protobuf rpc_protobuf_protobuf ""
  rpc/protobuf/calling.cc
  rpc/protobuf/codec.cc
  rpc/protobuf/serving.cc
  rpc/protobuf/streaming.cc
  rpc/protobuf/text_check.cc)

_flit_component(security lib/libflit-security.a include "flit" "libcrypto")
_flit_sources(security rpc_security_security ""
  rpc/security/endpoint_crypto.cc
  rpc/security/gcm_cache.cc
  rpc/security/ipsec_gcm.cc
  rpc/security/key_file.cc
  rpc/security/key_store.cc
  rpc/security/keyring.cc
  rpc/security/noise.cc
  rpc/security/primitives.cc
  rpc/security/session_cipher.cc)

_flit_component(http lib/libflit-http.a include "flit" "libmicrohttpd")
_flit_sources(http rpc_http_http ""
  rpc/http/http_listener.cc)

_flit_component(dpdk lib/libflit-dpdk.a include "flit" "libbpf;libdpdk")
_flit_sources(dpdk transport_dpdk_dpdk ""
  transport/dpdk/device_setup.cc
  transport/dpdk/dma_memory.cc
  transport/dpdk/dpdk.cc
  transport/dpdk/dpdk_transport.cc
  transport/dpdk/drivers.cc
  transport/dpdk/eal.cc
  transport/dpdk/eal_log.cc
  transport/dpdk/keeper.cc
  transport/dpdk/kernel/interface.cc
  transport/dpdk/kernel/kernel_share.cc
  transport/dpdk/kernel/xdp_filter.cc
  transport/dpdk/kernel/xdp_stub.cc
  transport/dpdk/memif_guard.cc
  transport/dpdk/pools.cc
  transport/dpdk/port.cc
  transport/dpdk/steering.cc
  transport/dpdk/tail_loans.cc
  transport/dpdk/transmitter.cc)
_flit_sources(dpdk transport_dpdk_net ""
  transport/dpdk/frame.cc
  transport/dpdk/host_setup.cc
  transport/dpdk/interrupt_watch.cc
  transport/dpdk/ipv4_network.cc
  transport/dpdk/neighbor_table.cc
  transport/dpdk/kernel/pci_nic.cc
  transport/dpdk/sole_use.cc)

_flit_component(verbs lib/libflit-verbs.a include "flit" "libibverbs")
_flit_sources(verbs transport_verbs_connection ""
  transport/verbs/connection/persistence_verbs.cc
  transport/verbs/connection/rc_address.cc
  transport/verbs/connection/rc_connection.cc
  transport/verbs/connection/window_probe.cc
  transport/verbs/connection/work_queue.cc)
_flit_sources(verbs transport_verbs_device ""
  transport/verbs/device/choose.cc
  transport/verbs/device/device.cc
  transport/verbs/device/gid.cc
  transport/verbs/device/port_info.cc
  transport/verbs/device/registered_memory.cc
  transport/verbs/device/survey.cc)
_flit_sources(verbs transport_verbs_verbs ""
  transport/verbs/adapter/adapter.cc
  transport/verbs/adapter/errands.cc
  transport/verbs/adapter/handle_cache.cc
  transport/verbs/adapter/watcher.cc
  transport/verbs/datagrams/local_handles.cc
  transport/verbs/datagrams/queue_pair.cc
  transport/verbs/datagrams/receive_buffers.cc
  transport/verbs/datagrams/receiver.cc
  transport/verbs/datagrams/sender.cc
  transport/verbs/exchange/exchange.cc
  transport/verbs/exchange/introduction.cc
  transport/verbs/rc_queue.cc
  transport/verbs/verbs_transport.cc)

_flit_component(sim lib/libflit-sim.a include "flit" "")
_flit_sources(sim transport_sim_sim ""
  transport/sim/network.cc
  transport/sim/rdma_queue.cc
  transport/sim/socket.cc
  transport/sim/world.cc)

_flit_component(pm lib/libflit-pm.a include "flit" "libisal;libpmem2;libxxhash")
_flit_sources(pm apps_disk_disk ""
  apps/disk/crc32c.cc
  apps/disk/file_io.cc
  apps/disk/temporary_directory.cc
  apps/disk/volatile_memory.cc)
_flit_sources(pm apps_pm_client ""
  apps/pm/client/call_pipe.cc
  apps/pm/client/freshest.cc
  apps/pm/client/link.cc
  apps/pm/client/log.cc
  apps/pm/client/log_format.cc
  apps/pm/client/log_reading.cc
  apps/pm/client/log_writing.cc
  apps/pm/client/open_replicas.cc
  apps/pm/client/reader_set.cc
  apps/pm/client/region.cc
  apps/pm/client/region_state.cc
  apps/pm/client/repair.cc
  apps/pm/client/replica_set.cc
  apps/pm/client/replica_zones.cc
  apps/pm/client/vote.cc)
_flit_sources(pm apps_pm_protocol ""
  apps/pm/types.cc
  apps/pm/protocol/stamp.cc
  apps/pm/protocol/wire.cc)
_flit_sources(pm apps_pm_service ""
  apps/pm/server/file_medium.cc
  apps/pm/server/grants.cc
  apps/pm/server/handle.cc
  apps/pm/server/handle_table.cc
  apps/pm/server/host.cc
  apps/pm/server/memory_medium.cc
  apps/pm/server/metadata.cc
  apps/pm/server/open_medium.cc
  apps/pm/server/service.cc
  apps/pm/server/store.cc)
_flit_sources(pm apps_support_support ""
  apps/support/background.cc
  apps/support/errors.cc
  apps/support/memory_allowance.cc)

_flit_component(pm-rdma lib/libflit-pm-rdma.a include "pm;verbs" "")
_flit_sources(pm-rdma apps_pm_rdma_rdma ""
  apps/pm/rdma/initiator.cc
  apps/pm/rdma/planner.cc
  apps/pm/rdma/rc_lane.cc
  apps/pm/rdma/rdma.cc
  apps/pm/rdma/rdma_pipe.cc
  apps/pm/rdma/sequencer.cc
  apps/pm/rdma/target.cc
  apps/pm/rdma/terms.cc
  apps/pm/rdma/written_ranges.cc)

_flit_component(erpc lib/libflit-erpc.a include/flit/rpc/erpc/include "flit" "")
_flit_sources(erpc rpc_erpc_erpc ""
  rpc/erpc/accepted_sessions.cc
  rpc/erpc/background_threads.cc
  rpc/erpc/buffer_store.cc
  rpc/erpc/caller.cc
  rpc/erpc/complaints.cc
  rpc/erpc/directory.cc
  rpc/erpc/event_loop.cc
  rpc/erpc/nesting/callback_stack.cc
  rpc/erpc/nesting/nesting.cc
  rpc/erpc/nexus.cc
  rpc/erpc/request_server.cc
  rpc/erpc/rpc_base.cc
  rpc/erpc/sessions.cc
  rpc/erpc/settings.cc
  rpc/erpc/timely.cc
  rpc/erpc/types.cc
  rpc/erpc/uri.cc
  rpc/erpc/util/autorun_helpers.cc
  rpc/erpc/util/hdr_histogram_wrapper.cc
  rpc/erpc/util/huge_alloc.cc
  rpc/erpc/util/latency.cc
  rpc/erpc/util/logger.cc
  rpc/erpc/util/math_utils.cc
  rpc/erpc/util/numautils.cc
  rpc/erpc/util/pmem.cc
  rpc/erpc/util/timer.cc)

_flit_component(erpc-dpdk lib/flit-erpc-dpdk.o include "erpc;dpdk" "")
_flit_sources(erpc-dpdk rpc_erpc_dpdk ""
  rpc/erpc/dpdk_starter.cc)

_flit_component(erpc-security lib/flit-erpc-security.o include "erpc;security" "")
_flit_sources(erpc-security rpc_erpc_security ""
  rpc/erpc/security_starter.cc)

_flit_component(erpc-verbs lib/flit-erpc-verbs.o include "erpc;verbs" "")
_flit_sources(erpc-verbs rpc_erpc_verbs ""
  rpc/erpc/verbs_starter.cc)

_flit_sources(protoc-gen-flit rpc_protobuf_plugin_generator ""
  rpc/protobuf/plugin/comments.cc
  rpc/protobuf/plugin/embedded_files.cc
  rpc/protobuf/plugin/generator.cc
  rpc/protobuf/plugin/method_patterns.cc
  rpc/protobuf/plugin/names.cc
  rpc/protobuf/plugin/service_header.cc
  rpc/protobuf/plugin/text_fields.cc)
_flit_sources(protoc-gen-flit rpc_protobuf_plugin_protoc_gen_flit ""
  rpc/protobuf/plugin/main.cc)
