#include "flit/apps/pm/rdma/rdma_pipe.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/rdma/sequencer.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

constexpr char kLikelyCauses[] =
    "; the handle was probably fenced by a newer writer or revoked, or the server is gone";

// Polls without a pause for as long as a healthy fabric may take, and then ever less often.
Duration PauseAfter(Duration silence) {
  constexpr Duration kSpin = std::chrono::microseconds(200);
  constexpr Duration kLongestPause = std::chrono::milliseconds(10);
  return silence < kSpin ? Duration::zero() : std::min(silence / 8, kLongestPause);
}

// Advances a Sequencer from the endpoint's timers, and fails it if the server stays silent.
class RdmaPipe final : public Pipe, public std::enable_shared_from_this<RdmaPipe> {
 public:
  RdmaPipe(Endpoint& endpoint, Path path, std::unique_ptr<Lane> lane, std::shared_ptr<Pipe> calls,
           Duration timeout)
      : endpoint_(endpoint),
        mailbox_(endpoint.mailbox()),
        timeout_(timeout),
        calls_(std::move(calls)),
        sequencer_(path, std::move(lane), *calls_, [this] { return NewReply(); }) {}

  void Push(const Operation& operation) override {
    sequencer_.Push(operation);
    if (status().ok()) TurnSoon();
  }

  void Commit(Completion done) override {
    sequencer_.Commit(std::move(done));
    if (status().ok()) return TurnSoon();
    DeliverSoon();
  }

  void Close(const absl::Status& why, Function<void()> done) override {
    sequencer_.Fail(why);
    DeliverSoon();
    calls_->Close(why, std::move(done));
  }

  const absl::Status& status() const override { return sequencer_.status(); }
  uint64_t queued_bytes() const override { return sequencer_.queued_bytes(); }
  void AddStatsTo(RegionStats& stats) const override {
    calls_->AddStatsTo(stats);
    sequencer_.AddStatsTo(stats);
  }

 private:
  Completion NewReply() {
    return [self = shared_from_this()](absl::StatusOr<MsgBuf> reply) {
      self->sequencer_.OnReply(std::move(reply));
      self->Turn();
    };
  }

  void TurnSoon() {
    if (timer_ == TimerId{} || paused_) TurnAfter(Duration::zero());
  }

  void TurnAfter(Duration pause) {
    endpoint_.CancelTimer(timer_);
    paused_ = pause > Duration::zero();
    timer_ = endpoint_.RunAfter(pause, [self = shared_from_this()] {
      self->timer_ = {};
      self->Turn();
    });
  }

  // This uses the mailbox, since an endpoint that is being destroyed drops its timers.
  void DeliverSoon() {
    apps::Defer(mailbox_, [self = shared_from_this()] { self->sequencer_.Deliver(); });
  }

  void Turn() {
    const bool was_idle = !sequencer_.awaits_lane();
    const uint64_t completed = sequencer_.moves_completed();
    if (const absl::Status error = sequencer_.Advance(); !error.ok()) {
      sequencer_.Fail(absl::UnavailableError(absl::StrCat(error.message(), kLikelyCauses)));
    }
    if (sequencer_.awaits_lane()) Watch(was_idle || sequencer_.moves_completed() > completed);
    sequencer_.Deliver();
  }

  void Watch(bool progressed) {
    const Instant now = endpoint_.Now();
    if (progressed) {
      last_progress_ = now;
      asked_server_ = false;
    }
    const Duration silence = now - last_progress_;
    if (silence >= timeout_) {
      return sequencer_.Fail(absl::DeadlineExceededError(
          absl::StrCat("RDMA work went unanswered", kLikelyCauses, " or out of RDMA's reach")));
    }
    if (silence >= timeout_ / 10 && !std::exchange(asked_server_, true)) AskServer();
    TurnAfter(PauseAfter(silence));
  }

  // A connection that the server has closed just falls silent. A call that changes nothing gets the
  // reason, and sooner than the timeout would.
  void AskServer() {
    calls_->Push(Operation::Drain(FlushType::kVisibility));
    calls_->Commit([self = shared_from_this()](const absl::StatusOr<MsgBuf>& reply) {
      if (reply.ok()) return;
      self->sequencer_.Fail(reply.status());
      self->sequencer_.Deliver();
    });
  }

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  const Duration timeout_;
  const std::shared_ptr<Pipe> calls_;
  Sequencer sequencer_;
  TimerId timer_ = {};
  bool paused_ = false;
  Instant last_progress_ = {};
  bool asked_server_ = false;
};

}  // namespace

std::shared_ptr<Pipe> NewRdmaPipe(Endpoint& endpoint, Path path, std::unique_ptr<Lane> lane,
                                  std::shared_ptr<Pipe> calls, Duration timeout) {
  return std::make_shared<RdmaPipe>(endpoint, path, std::move(lane), std::move(calls), timeout);
}

}  // namespace flit::pm::internal
