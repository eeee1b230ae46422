#include "flit/apps/pm/client/call_pipe.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/protocol/wire.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

constexpr size_t kFirstCapacity = 448;
constexpr uint64_t kMostSentCost = 16 << 20;
constexpr Duration kClosePatience = std::chrono::seconds(1);

// The timeout is counted in ticks, so that a long time without a poll counts as only one tick.
constexpr int kTicksPerTimeout = 8;
constexpr Duration kLongestTick = std::chrono::seconds(1);

}  // namespace

CallPipe::CallPipe(Endpoint& endpoint, Session session, uint64_t handle, Duration timeout)
    : endpoint_(endpoint),
      mailbox_(endpoint.mailbox()),
      session_(std::move(session)),
      handle_(handle),
      timeout_(timeout),
      tick_(std::clamp(timeout / kTicksPerTimeout, Duration(1), kLongestTick)) {}

void CallPipe::Push(const Operation& operation) {
  if (!status_.ok()) return;
  if (open_.cost >= kMostData) Seal();
  StoreOperation(operation, Extend(kOperationBytes + operation.bytes().size()));
  const size_t data_bytes = operation.kind == Kind::kWrite ? operation.length : 0;
  open_.cost += CostOf(operation);
  open_.data_bytes += data_bytes;
  queued_bytes_ += data_bytes;
  if (std::exchange(seal_due_, true)) return;
  endpoint_.RunAfter({}, [this] {
    seal_due_ = false;
    if (status_.ok() && open_.cost > 0) Seal();
  });
  Watch();
}

void CallPipe::Commit(Completion done) {
  if (!status_.ok()) {
    sealed_.push_back({.done = std::move(done)});
    return SettleSoon();
  }
  if (open_.cost == 0) Extend(0);
  open_.done = std::move(done);
  Seal();
}

void CallPipe::Close(const absl::Status& why, Function<void()> done) {
  status_.Update(why);
  SettleSoon();
  MsgBuf request = session_.Allocate(sizeof(handle_));
  apps::StoreField(request.data(), handle_);
  session_.Call(kClose, std::move(request), {.timeout = kClosePatience},
                [self = shared_from_this(), done = std::move(done)](const auto&) mutable {
                  if (done) done();
                });
}

std::byte* CallPipe::Extend(size_t bytes) {
  MsgBuf& request = open_.request;
  const size_t used = kBatchHeaderBytes + std::exchange(open_bytes_, open_bytes_ + bytes);
  if (request.empty()) {
    request = session_.Allocate(std::max(kFirstCapacity, used + bytes), kUninitialized);
  } else if (used + bytes > request.size()) {
    request.Resize(std::max(2 * used, used + bytes), kUninitialized);
  }
  return request.data() + used;
}

void CallPipe::Seal() {
  open_.request.Resize(kBatchHeaderBytes + std::exchange(open_bytes_, 0), kUninitialized);
  apps::StoreField(apps::StoreField(open_.request.data(), handle_),
                   first_sequence_ + sealed_.size());
  sealed_.push_back(std::move(open_));
  open_.cost = open_.data_bytes = 0;
  Send();
}

void CallPipe::Send() {
  while (sent_ < std::min<size_t>(sealed_.size(), kBatchWindow) && sent_cost_ < kMostSentCost) {
    const uint64_t sequence = first_sequence_ + sent_;
    Batch& batch = sealed_[sent_++];
    sent_cost_ += batch.cost;
    ++calls_;
    ++unanswered_;
    // The call has no deadline, since one would include the time spent waiting for earlier batches.
    batch.call = session_.Call(
        kExecute, std::move(batch.request), {.timeout = kForever},
        [this, sequence](absl::StatusOr<MsgBuf>&& reply) { OnReply(sequence, std::move(reply)); });
  }
  if (sent_ > 0) Watch();
}

void CallPipe::OnReply(uint64_t sequence, absl::StatusOr<MsgBuf>&& reply) {
  --unanswered_;
  if (sequence < first_sequence_) return;
  sealed_[sequence - first_sequence_].outcome.emplace(std::move(reply));
  Settle();
}

void CallPipe::Settle() {
  while (!sealed_.empty()) {
    Batch& first = sealed_.front();
    if (!status_.ok()) {
      session_.Cancel(first.call);
      first.outcome.emplace(status_);
    }
    if (!first.outcome) break;
    absl::StatusOr<MsgBuf> outcome = *std::move(first.outcome);
    Completion done = std::move(first.done);
    if (sent_ > 0) {
      --sent_;
      sent_cost_ -= first.cost;
    }
    queued_bytes_ -= first.data_bytes;
    sealed_.pop_front();
    ++first_sequence_;
    idle_ticks_ = 0;
    if (!outcome.ok() && status_.ok()) {
      // Drops the call's "did not run" mark, which says nothing about the operations around that
      // call.
      status_ = absl::Status(outcome.status().code(), outcome.status().message());
      outcome = status_;
    }
    if (done) done(std::move(outcome));
  }
  if (status_.ok()) Send();
}

void CallPipe::SettleSoon() {
  apps::Defer(mailbox_, [self = shared_from_this()] { self->Settle(); });
}

// This timer also keeps the pipe alive, so calls and the other timer need no reference count.
void CallPipe::Watch() {
  if (std::exchange(watching_, true)) return;
  endpoint_.RunAfter(tick_, [self = shared_from_this()] { self->OnTick(); });
}

void CallPipe::OnTick() {
  watching_ = false;
  if (unanswered_ > 0 || seal_due_) Watch();
  if (sent_ == 0 || tick_ * idle_ticks_++ < timeout_) return;
  status_.Update(absl::DeadlineExceededError(
      absl::StrCat(session_.address(), " finished no operation within the timeout")));
  Settle();
}

}  // namespace flit::pm::internal
