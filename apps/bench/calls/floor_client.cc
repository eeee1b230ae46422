#include "flit/apps/bench/calls/floor_client.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "flit/apps/bench/calls/floor_service.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/floor/dpdk_link.h"
#include "flit/apps/bench/floor/ring_link.h"
#include "flit/apps/bench/floor/slice.h"
#include "flit/apps/bench/floor/udp_link.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/startup/memif.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::bench {
namespace {

// The server gives up on a slice by itself, and Flit notices if the server dies.
constexpr Duration kSliceTimeout = std::chrono::minutes(2);

// The interval doubles from the first value to the second, so as not to flood a slow server.
constexpr Duration kFirstStepInterval = std::chrono::microseconds(20);
constexpr Duration kLongestStepInterval = std::chrono::milliseconds(20);

// `verbs` is null on other transports.
absl::StatusOr<std::unique_ptr<Link>> LinkTo(const std::string& address, const FloorOffer& offer,
                                             const apps::TransportFlags& transport,
                                             std::unique_ptr<VerbsLink> verbs) {
  if (verbs != nullptr) {
    if (absl::Status status = verbs->Connect(offer.verbs_end); !status.ok()) return status;
    return verbs;
  }
  if (transport.UsesMemif()) return OpenDpdkLink(apps::kSpareMemifDevice, transport.MemifMtu());
  if (transport.name == "shm") return ConnectRingLink(offer.link_name);
  const absl::StatusOr<internal::HostPort> server = internal::ParseHostPort(address);
  if (!server.ok()) return server.status();
  return ConnectUdpLink(server->host, static_cast<uint16_t>(offer.link_name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<FloorClient>> FloorClient::Open(
    Endpoint& endpoint, const std::string& address, const apps::TransportFlags& transport,
    const Workload& workload, bool shares_cpu) {
  std::unique_ptr<FloorClient> client(new FloorClient(endpoint, workload, shares_cpu));
  client->control_ = endpoint.Connect(address);
  absl::Status status = client->OpenLink(transport);
  if (status.ok()) status = client->buffers_.Resize(workload.size);
  if (status.ok()) status = client->link_->TakeTailsFrom(client->buffers_.source());
  if (!status.ok()) return status;
  return client;
}

absl::Status FloorClient::OpenLink(const apps::TransportFlags& transport) {
  std::unique_ptr<VerbsLink> verbs;
  if (transport.name == "verbs") {
    absl::StatusOr<std::unique_ptr<VerbsLink>> opened = OpenVerbsFloor(transport.verbs);
    if (!opened.ok()) return opened.status();
    verbs = std::move(*opened);
  }
  const VerbsEnd own_end = verbs != nullptr ? verbs->end() : VerbsEnd();
  Start(kOpenFloor, BytesOf(own_end), std::nullopt);
  if (absl::Status status = PollUntil([] { return false; }); !status.ok()) return status;
  const absl::StatusOr<MsgBuf>& reply = **answer_;
  if (absl::IsUnimplemented(reply.status())) {
    return absl::FailedPreconditionError("the server at " + control_.address() +
                                         " offers no floor; start it with --floor");
  }
  if (!reply.ok()) return apps::WithContext("cannot open the floor", reply.status());
  const std::optional<FloorOffer> offer = FromBytes<FloorOffer>(*reply);
  if (!offer || offer->packet_bytes <= kPieceOverheadBytes) {
    return absl::DataLossError("the server's offer of a floor makes no sense");
  }

  absl::StatusOr<std::unique_ptr<Link>> link =
      LinkTo(control_.address(), *offer, transport, std::move(verbs));
  if (!link.ok()) return link.status();
  link_ = std::move(*link);
  limits_ = link_->limits();
  limits_.packet_bytes = std::min(limits_.packet_bytes, offer->packet_bytes);
  limits_.window_bytes = std::min(limits_.window_bytes, offer->window_bytes);
  limits_.window_packets = std::min(limits_.window_packets, offer->window_packets);
  return absl::OkStatus();
}

absl::StatusOr<Tally> FloorClient::Run(size_t packet_bytes, double calls_per_packet,
                                       Duration length, apps::Histogram* latencies) {
  FloorPlan plan = PlanFloor(workload_, packet_bytes, calls_per_packet, limits_);
  plan.slice = ++slices_;
  plan.shares_cpu = shares_cpu_;
  Start(kServeFloor, BytesOf(plan), kSliceTimeout);

  absl::Status status = PollUntil([&] { return Greet(*link_, plan); });
  if (!status.ok()) return status;
  if (answer_->has_value()) {
    status = (*answer_)->status();
    status.Update(absl::UnavailableError("no packet got through on the bare device"));
    return apps::WithContext("cannot run the floor", status);
  }

  absl::StatusOr<Tally> tally = RunSlice(*link_, plan, buffers_, length, latencies);
  Dismiss(*link_, plan);
  if (!tally.ok()) return tally;
  status = PollUntil([&] {
    Dismiss(*link_, plan);
    return false;
  });
  if (!status.ok()) return status;

  const absl::StatusOr<MsgBuf>& reply = **answer_;
  if (!reply.ok()) return apps::WithContext("cannot end the floor", reply.status());
  const std::optional<FloorOutcome> outcome = FromBytes<FloorOutcome>(*reply);
  if (!outcome) return absl::DataLossError("the server's account of the floor makes no sense");
  *tally += {.corrupt = outcome->corrupt, .retransmits = outcome->retransmits};
  return tally;
}

void FloorClient::Start(MethodId method, std::span<const std::byte> request,
                        std::optional<Duration> timeout) {
  answer_ = std::make_shared<std::optional<absl::StatusOr<MsgBuf>>>();
  control_.Call(
      method, endpoint_.Copy(request), {.timeout = timeout},
      [answer = answer_](absl::StatusOr<MsgBuf> reply) { answer->emplace(std::move(reply)); });
}

template <typename Step>
absl::Status FloorClient::PollUntil(Step step) {
  Duration interval = kFirstStepInterval;
  Instant next_step = Instant::clock::now() + interval;
  while (!answer_->has_value()) {
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    if (!endpoint_.Poll() && shares_cpu_) sched_yield();
    const Instant now = Instant::clock::now();
    if (now < next_step) continue;
    if (step()) break;
    interval = std::min(2 * interval, kLongestStepInterval);
    next_step = now + interval;
  }
  return absl::OkStatus();
}

}  // namespace flit::bench
