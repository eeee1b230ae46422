#include "flit/rpc/streams/hub.h"

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

constexpr Duration kStreamTurn = std::chrono::microseconds(50);
constexpr Duration kQuickLook = std::chrono::microseconds(5);
constexpr int kMostMessagesBetweenLooks = 32;

}  // namespace

Hub::Hub(Core& core)
    : core_(&core),
      inbox_(core.inbox()),
      pool_(&core.pool()),
      most_window_bytes_(core.options().limits.stream_bytes),
      is_gone_(false) {}

Hub::Hub()
    : core_(nullptr),
      own_pool_(BufferPool::Create(nullptr, SIZE_MAX)),
      pool_(own_pool_.get()),
      most_window_bytes_(0),
      is_gone_(true) {}

void Hub::QueueAnew(Jobs& jobs, Job& job) {
  Schedule();
  if (is_gone_) return;
  job.is_queued_ = true;
  jobs.push_back(job.shared_from_this());
}

void Hub::Schedule() {
  if (is_gone_ || std::exchange(is_scheduled_, true)) return;
  is_gone_ = !inbox_->Post([this] { Run(); }, Inbox::Sender::kFlit);
}

void Hub::Run() {
  StreamLock lock = Lock();
  RunStreams(lock);
  for (size_t left = carriers_.size(); left != 0; --left) RunFirst(carriers_, lock);
  ScheduleWhatIsLeft();
}

void Hub::ScheduleWhatIsLeft() {
  is_scheduled_ = false;
  if (!streams_.empty() || !carriers_.empty()) Schedule();
}

void Hub::RunStreams(StreamLock& lock) {
  if (streams_.empty()) return;
  const Instant began = turn_began_ = core_->Now();
  for (size_t left = streams_.size(); left != 0 && turn_began_ - began < kStreamTurn; --left) {
    last_look_ = turn_began_;
    messages_between_looks_ = messages_to_next_look_ = 1;
    RunFirst(streams_, lock);
    if (left != 1) turn_began_ = core_->Now();
  }
}

void Hub::RunFirst(Jobs& jobs, StreamLock& lock) {
  const std::shared_ptr<Job> job = std::move(jobs.front());
  jobs.pop_front();
  job->is_queued_ = false;
  job->Run(lock);
}

bool Hub::LookAtClock() {
  const Instant now = core_->Now();
  const bool were_quick = now - std::exchange(last_look_, now) < kQuickLook;
  messages_to_next_look_ = messages_between_looks_ =
      were_quick ? std::min(2 * messages_between_looks_, kMostMessagesBetweenLooks) : 1;
  // A coroutine that something else has resumed has its turn from the start of the poll.
  return !core_->closing() && now - std::max(turn_began_, core_->latest_poll()) >= kStreamTurn;
}

void Hub::OnEndpointGone() {
  is_gone_ = true;
  pool_anchor_ = pool_->Allocate(0);
}

}  // namespace flit::internal
