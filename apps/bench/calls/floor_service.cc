#include "flit/apps/bench/calls/floor_service.h"

#include <utility>

#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/floor/dpdk_link.h"
#include "flit/apps/bench/floor/ring_link.h"
#include "flit/apps/bench/floor/slice.h"
#include "flit/apps/bench/floor/udp_link.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/startup/memif.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::bench {

absl::Status CheckFloorExists(const apps::TransportFlags& transport) {
  if ((transport.name != "dpdk" && transport.name != "auto") || transport.UsesMemif())
    return absl::OkStatus();
  return apps::UsageError("--floor needs udp, shm, verbs or the built-in memif pair");
}

void FloorService::Serve(Endpoint& endpoint, const apps::TransportFlags& transport,
                         size_t max_message_bytes) {
  transport_ = transport;
  max_message_bytes_ = max_message_bytes;
  endpoint.Handle(kOpenFloor, [this, &endpoint](Request request) {
    Open(std::move(request), endpoint.address());
  });
  endpoint.Handle(kServeFloor, [this](Request request) { RunSlice(std::move(request)); });
}

absl::Status FloorService::OpenLink(const std::string& address) {
  // A memif link is reused for each client. A socket stays connected to its first, so it is not.
  if (transport_.UsesMemif() && link_ != nullptr) return absl::OkStatus();
  const absl::StatusOr<internal::HostPort> own = internal::ParseHostPort(address);
  if (!own.ok()) return own.status();
  uint16_t udp_port = 0;
  absl::StatusOr<std::unique_ptr<Link>> link =
      transport_.UsesMemif()     ? OpenDpdkLink(apps::kSpareMemifDevice, transport_.MemifMtu())
      : transport_.name == "shm" ? ListenRingLink(link_name_)
                                 : ListenUdpLink(own->host, udp_port);
  if (udp_port != 0) link_name_ = udp_port;
  if (link.ok()) link_ = std::move(*link);
  return link.status();
}

absl::Status FloorService::OpenVerbsLink(std::span<const std::byte> request) {
  const std::optional<VerbsEnd> client = FromBytes<VerbsEnd>(request);
  if (!client) return absl::InvalidArgumentError("the request names no queue pair");
  absl::StatusOr<std::unique_ptr<VerbsLink>> link = OpenVerbsFloor(transport_.verbs);
  if (!link.ok()) return link.status();
  if (absl::Status status = (*link)->Connect(*client); !status.ok()) return status;
  verbs_end_ = (*link)->end();
  link_ = std::move(*link);
  return absl::OkStatus();
}

void FloorService::Open(Request request, const std::string& address) {
  const absl::Status status =
      transport_.name == "verbs" ? OpenVerbsLink(request.body()) : OpenLink(address);
  if (!status.ok()) return std::move(request).Fail(status);
  client_ = request.peer().session;
  const LinkLimits limits = link_->limits();
  const FloorOffer offer = {link_name_, limits.packet_bytes, limits.window_bytes,
                            limits.window_packets, verbs_end_};
  MsgBuf reply = request.Copy(BytesOf(offer));
  std::move(request).Reply(std::move(reply));
}

void FloorService::RunSlice(Request request) {
  if (link_ == nullptr || request.peer().session != client_) {
    return std::move(request).Fail(absl::AbortedError("another client has taken the floor"));
  }
  const std::optional<FloorPlan> plan = FromBytes<FloorPlan>(request.body());
  if (!plan || !plan->FitsIn(link_->limits()) || plan->message_bytes > max_message_bytes_) {
    return std::move(request).Fail(absl::InvalidArgumentError("the floor cannot follow this plan"));
  }
  // An echo is answered packet by packet, and needs no place for whole messages.
  const size_t buffer_bytes = plan->traffic == Traffic::kEcho ? 0 : plan->message_bytes;
  absl::Status status = buffers_.Resize(buffer_bytes);
  if (status.ok()) status = link_->TakeTailsFrom(buffers_.source());
  if (!status.ok()) return std::move(request).Fail(status);
  const Tally tally = ServeSlice(*link_, *plan, buffers_);
  MsgBuf reply = request.Copy(BytesOf(FloorOutcome{tally.corrupt, tally.retransmits}));
  std::move(request).Reply(std::move(reply));
}

}  // namespace flit::bench
