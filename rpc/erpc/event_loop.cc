#include "flit/rpc/erpc/event_loop.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/die.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

flit::Endpoint OpenEndpoint(Settings settings, const double& send_loss) {
  settings.endpoint.inject_send_loss = &send_loss;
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
      endpoint_(OpenEndpoint(settings_, send_loss_)),
      mailbox_(endpoint_.mailbox()) {
  uses_stack_ = settings_.has_callback_stack && stack_.Map();
  std::string address = endpoint_.address();
  // Only the client knows by which name or address it can reach this host's kernel.
  if (settings_.transport != "dpdk") address.erase(0, address.rfind(':'));
  if (!nexus_->directory().Add(rpc_id, {settings_.transport, address})) {
    Throw(absl::StrCat("the Nexus has an Rpc with id ", rpc_id, " already"));
  }
}

void EventLoop::Close() {
  if (nesting_.depth() != 0)
    flit::internal::Die("an Rpc was destroyed from inside a handler or callback");
  if (std::exchange(closing_, true)) return;
  SetSendLoss(0);
  nexus_->directory().Remove(rpc_id_);
  nexus_->background().Withdraw(this);
  const flit::Endpoint closed = std::move(endpoint_);
}

void EventLoop::RunFor(size_t milliseconds) {
  nexus_->ThrowIfInherited();
  if (nesting_.depth() != 0) Nest();
  // Programs pass SIZE_MAX for "for ever", which would overflow.
  constexpr size_t kCentury = size_t{100} * 365 * 24 * 3600 * 1000;
  flit::Duration left = std::chrono::milliseconds(std::min(milliseconds, kCentury));
  const LoopDeadline deadline(connect_progress_, endpoint_.Now(), left);
  do {
    Poll([&] { has_callbacks() ? endpoint_.Poll() : endpoint_.RunOnce(left); });
    AfterPoll();
    left = deadline.LeftAt(endpoint_.Now());
  } while (left > flit::Duration::zero());
  DoChores();
}

void EventLoop::DispatchOther(flit::Function<void()> callback) {
  other_callbacks_.push_back(std::move(callback));
  const auto run_first = [](void*, void* loop) {
    auto& callbacks = static_cast<EventLoop*>(loop)->other_callbacks_;
    flit::Function<void()> first = std::move(callbacks.front());
    callbacks.pop_front();
    first();
  };
  runs_at_once_ = false;
  continuations_.Push({run_first, this});
}

void EventLoop::Nest() {
  stack_.SuspendIfInsideRun();
  nesting_.OnLoop();
}

void EventLoop::RunCallbacks() {
  const auto drain = [this](auto& queue) {
    queue.Drain([&](auto&& ready) {
      const auto callback = reinterpret_cast<Nesting::Callback>(ready.callback);
      if (!nesting_.MayStart(callback)) [[unlikely]]
        return queue.Push(std::forward<decltype(ready)>(ready));
      nesting_.Enter(callback, [&] { Run(ready); });
    });
  };
  drain(continuations_);
  drain(requests_);
  // This sends what they have made.
  Poll([this] { endpoint_.Poll(); });
}

void EventLoop::SetSendLoss(double probability) {
  wanted_send_loss_ = probability;
  CountManagement(0);
}

void EventLoop::CountManagement(int change) {
  management_under_way_ += change;
  send_loss_ = management_under_way_ == 0 ? wanted_send_loss_ : 0;
}

void EventLoop::DoChores() {
  polls_until_chores_ = kPollsPerLossCount;
  const uint64_t retransmits = endpoint_.stats().retransmits;
  rpc_.pkt_loss_stats_.num_re_tx_ += retransmits - std::exchange(counted_retransmits_, retransmits);
  if (!exception_) return;
  if (nesting_.depth() == 0) std::rethrow_exception(std::exchange(exception_, nullptr));
  polls_until_chores_ = 1;
}

void EventLoop::KeepException(std::exception_ptr exception) {
  polls_until_chores_ = 1;
  if (exception_) return Warn("a second callback threw in one poll; only the first is passed on");
  exception_ = std::move(exception);
}

}  // namespace erpc::internal
