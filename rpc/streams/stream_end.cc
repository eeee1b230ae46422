#include "flit/rpc/streams/stream_end.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

// Keeps the endpoint's count of window bytes right through a change to an Inflow.
class Recount {
 public:
  Recount(Hub& hub, const Inflow& inflow)
      : total_(hub.counts.window_bytes), inflow_(inflow), before_(inflow.held_bytes()) {}
  Recount(const Recount&) = delete;
  Recount& operator=(const Recount&) = delete;
  ~Recount() { total_ += inflow_.held_bytes() - before_; }

 private:
  uint64_t& total_;
  const Inflow& inflow_;
  const uint64_t before_;
};

}  // namespace

StreamEnd::Attempt StreamEnd::TryRead(SharedBuf& message) {
  if (!inflow_.has_message()) return IsMet(Need::kMessage) ? Attempt::kOver : Attempt::kMustWait;
  {
    const Recount recount(*hub_, inflow_);
    message = inflow_.TakeMessage(hub_->pool());
  }
  ++hub_->counts.messages_read;
  if (inflow_.is_grant_due()) Grant();
  return Attempt::kDone;
}

StreamEnd::Attempt StreamEnd::TryWrite(std::span<const std::byte> bytes, const Message* message) {
  if (!is_writing()) return Attempt::kOver;
  const size_t size = message != nullptr ? message->size() : bytes.size();
  if (size + wire::kBatchOverhead > max_message_) [[unlikely]] {
    OnOversizeMessage(size);
    return Attempt::kOver;
  }
  if (!outflow_.has_room()) return Attempt::kMustWait;
  if (outflow_.is_unused()) [[unlikely]] {
    BeforeFirstMessage();
    if (!is_writing()) return Attempt::kOver;
    ReviewPath();
  }
  ++hub_->counts.messages_written;
  if (size > Outflow::kLargestCopied) {
    outflow_.AddLarge(*message);
    ReviewPath();
  } else {
    std::span<const std::byte> front;
    if (message != nullptr) {
      front = message->prefix();
      bytes = message->body();
    }
    if (hub_->is_at_rest() && is_attached_ && path_ != nullptr &&
        path_->SendAtOnce(*this, front, bytes)) {
      return Attempt::kDone;
    }
    if (outflow_.AddSmall(front, bytes, hub_->pool())) ReviewPath();
  }
  RecountQueue();
  return Attempt::kDone;
}

void StreamEnd::RecountQueue() {
  if (path_ == nullptr) return;
  const uint64_t change =
      outflow_.queued_bytes() - std::exchange(counted_queue_, outflow_.queued_bytes());
  path_->queued_bytes += change;
  hub_->counts.queued_bytes += change;
}

void StreamEnd::DropUnsent() {
  outflow_.Clear();
  RecountQueue();
  ReviewPath();
}

std::string StreamEnd::DescribeOversize(size_t bytes) const {
  return absl::StrCat("a stream's message of ", bytes, " bytes, with its ", wire::kBatchOverhead,
                      " of framing, is past the max_message_bytes of ", max_message_);
}

bool StreamEnd::IsMet(Need need) const {
  switch (need) {
    case Need::kMessage:
      return inflow_.has_message() || is_concluded_ || (inflow_.has_ended() && ReadsEndEarly());
    case Need::kRoom:
      return !is_writing() || outflow_.has_room();
    case Need::kEnd:
      return is_concluded_;
    case Need::kTurn:
      break;
  }
  return true;
}

bool StreamEnd::HasWaiterFor(Need need) const {
  for (const Waiter* at = waiters_.front(); at != nullptr; at = waiters_.After(*at)) {
    if (at->need == need) return true;
  }
  return false;
}

void StreamEnd::Wait(Waiter& waiter, StreamLock& lock) {
  waiters_.PushBack(waiter);
  if (waiter.need == Need::kMessage) Grant();
  if (!IsMet(waiter.need)) return;
  hub_->QueueStream(*this);
  if (!hub_->is_gone()) return;
  // A callback that waits again must not recurse.
  has_inline_work_ = true;
  if (std::exchange(is_running_inline_, true)) return;
  const std::shared_ptr<Job> keep = shared_from_this();
  while (std::exchange(has_inline_work_, false)) Run(lock);
  is_running_inline_ = false;
}

void StreamEnd::QueueIfAwaited() {
  for (const Waiter* at = waiters_.front(); at != nullptr; at = waiters_.After(*at)) {
    if (IsMet(at->need)) return hub_->QueueStream(*this);
  }
}

void StreamEnd::Run(StreamLock& lock) {
  if (has_ended_ && !is_concluded_) {
    Conclude(lock);
    is_concluded_ = true;
  }
  if (path_ == nullptr && due() != kNever) hub_->timers().Disarm(*this);
  if (path_ == nullptr && is_concluded_) Retire();
  WakeWaiters(/*for_end=*/false, lock);
  if (is_concluded_ && !HasWaiterFor(Need::kMessage)) WakeWaiters(/*for_end=*/true, lock);
}

// Those that wait again meanwhile are left for the next run.
void StreamEnd::WakeWaiters(bool for_end, StreamLock& lock) {
  IntrusiveList<Waiter> due;
  for (Waiter* next = waiters_.front(); next != nullptr;) {
    Waiter& waiter = *std::exchange(next, waiters_.After(*next));
    if ((waiter.need == Need::kEnd) != for_end || !IsMet(waiter.need)) continue;
    waiter.Leave();
    due.PushBack(waiter);
  }
  while (Waiter* waiter = due.PopFront()) {
    lock.unlock();
    waiter->Wake();
    lock.lock();
  }
}

void StreamEnd::Grant() {
  if (path_ == nullptr || !is_attached_) return;
  const Recount recount(*hub_, inflow_);
  if (const auto limit = inflow_.Grant(HasWaiterFor(Need::kMessage), hub_->spare_window_bytes()))
    path_->Say({.type = wire::RecordType::kWindow, .stream = id_, .offset = *limit});
}

void StreamEnd::SetPath(Path& path, size_t max_message) {
  path_ = &path;
  max_message_ = max_message;
  RecountQueue();
}

void StreamEnd::Attach() {
  is_attached_ = true;
  const size_t largest = outflow_.largest_message();
  if (largest + wire::kBatchOverhead > max_message_) return OnOversizeMessage(largest);
  Grant();
  ReviewPath();
  OnAttached();
}

bool StreamEnd::OnRecord(const wire::Record& record, const SharedBuf& batch) {
  const wire::RecordHead& head = record.head;
  if (head.type == wire::RecordType::kReset) {
    const absl::Status why = ExplainReset(wire::ErrorCodeOf(head.size));
    Break(why, /*tell_peer=*/false);
    return true;
  }
  if (head.type == wire::RecordType::kStop) {
    if (!OnStop()) return false;
  } else if (head.type == wire::RecordType::kWindow) {
    outflow_.OnWindow(head.offset);
    ReviewPath();
  } else if (head.type == wire::RecordType::kWants) {
    inflow_.OnWants(head.offset, head.size);
  } else {
    std::optional<Inflow::Piece> marker;
    {
      const Recount recount(*hub_, inflow_);
      if (!inflow_.Add(record, batch, hub_->pool())) return false;
      marker = inflow_.Advance();
    }
    while (marker) {
      if (!OnMarker(*marker)) return false;
      const Recount recount(*hub_, inflow_);
      marker = inflow_.Advance();
    }
  }
  Grant();
  QueueIfAwaited();
  return true;
}

void StreamEnd::OnSent() {
  RecountQueue();
  if (has_ended_ && outflow_.has_sent_end()) return LeavePath();
  ReviewPath();
  QueueIfAwaited();
}

void StreamEnd::End(const absl::Status& status) {
  if (std::exchange(has_ended_, true)) return;
  status_ = status;
  const Recount recount(*hub_, inflow_);
  inflow_.Close();
  hub_->QueueStream(*this);
}

void StreamEnd::LeavePath() {
  DropUnsent();
  if (path_ == nullptr) return;
  // The queue keeps this alive, and its run disarms the timer.
  hub_->QueueStream(*this);
  std::exchange(path_, nullptr)->Remove(*this);
  OnPathLeft();
}

void StreamEnd::Break(const absl::Status& error, bool tell_peer) {
  End(error);
  if (tell_peer && path_ != nullptr) path_->Say(wire::ResetOf(id_, error.code()));
  LeavePath();
}

void StreamEnd::Abort(const absl::Status& error) {
  if (has_ended_) return;
  Break(error, /*tell_peer=*/true);
  DropUnread();
}

void StreamEnd::DropUnread() {
  const Recount recount(*hub_, inflow_);
  inflow_.DropMessages();
}

void StreamEnd::SetDeadline(Instant deadline, Instant attach_by) {
  deadline_ = deadline;
  if (path_ != nullptr) hub_->timers().WakeBy(*this, std::min(deadline, attach_by));
}

void StreamEnd::OnTimer(Instant now) {
  const StreamLock lock = hub_->Lock();
  if (path_ == nullptr) return;
  if (now >= deadline_) {
    Break(absl::DeadlineExceededError("the stream did not end by its deadline"),
          /*tell_peer=*/true);
  } else if (!is_attached_) {
    Break(absl::AbortedError("the client never took up the stream"), /*tell_peer=*/true);
  } else {
    hub_->timers().WakeBy(*this, deadline_);
  }
}

}  // namespace flit::internal
