#include "flit/rpc/erpc/event_loop.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

flit::Endpoint OpenEndpoint(const Settings& settings) {
  absl::StatusOr<flit::Endpoint> endpoint = flit::Endpoint::Create(settings.endpoint);
  if (absl::IsNotFound(endpoint.status()) && settings.transport != "udp") {
    Throw(absl::StrCat("FLIT_ERPC_TRANSPORT is ", settings.transport,
                       ", but this program was linked without //rpc/erpc:", settings.transport));
  }
  ThrowIfError(endpoint.status(), "cannot open an endpoint on " + settings.transport);
  return *std::move(endpoint);
}

}  // namespace

EventLoop::EventLoop(RpcBase& rpc, std::shared_ptr<NexusState> nexus, void* context, uint8_t rpc_id,
                     uint8_t phy_port)
    : rpc_(rpc),
      context_(context),
      rpc_id_(rpc_id),
      nexus_(std::move(nexus)),
      settings_(Settings::Load(nexus_->directory().listen_host(), phy_port)),
      endpoint_(OpenEndpoint(settings_)),
      mailbox_(endpoint_.mailbox()) {
  std::string address = endpoint_.address();
  // Only the client knows by which name or address it can reach this host's kernel.
  if (settings_.transport != "dpdk") address.erase(0, address.rfind(':'));
  if (!nexus_->directory().Add(rpc_id, {settings_.transport, address})) {
    Throw(absl::StrCat("the Nexus has an Rpc with id ", rpc_id, " already"));
  }
}

void EventLoop::Close() {
  if (std::exchange(closing_, true)) return;
  nexus_->directory().Remove(rpc_id_);
  nexus_->background().Withdraw(this);
  const flit::Endpoint closed = std::move(endpoint_);
}

void EventLoop::RunFor(size_t milliseconds) {
  nexus_->ThrowIfInherited();
  // Programs pass SIZE_MAX for "for ever", which would overflow.
  constexpr size_t kCentury = size_t{100} * 365 * 24 * 3600 * 1000;
  flit::Instant now = endpoint_.Now();
  const flit::Instant until = now + std::chrono::milliseconds(std::min(milliseconds, kCentury));
  do {
    endpoint_.RunOnce(until - now);
    AfterPoll();
    now = endpoint_.Now();
  } while (now < until);
  DoChores();
}

void EventLoop::DoChores() {
  polls_until_chores_ = kPollsPerLossCount;
  const uint64_t retransmits = endpoint_.stats().retransmits;
  rpc_.pkt_loss_stats_.num_re_tx_ += retransmits - std::exchange(counted_retransmits_, retransmits);
  if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
}

void EventLoop::KeepException(std::exception_ptr exception) {
  polls_until_chores_ = 1;
  if (exception_) return Warn("a second callback threw in one poll; only the first is passed on");
  exception_ = std::move(exception);
}

}  // namespace erpc::internal
