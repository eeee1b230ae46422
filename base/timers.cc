#include "flit/base/timers.h"

namespace flit::internal {

void TimerQueue::Disarm(Timer& timer) {
  if (timer.due_ == kNever) return;
  timer.due_ = kNever;
  Timer& last = *heap_.back();
  heap_.pop_back();
  if (&last != &timer) Settle(last, timer.position_);
  next_ = heap_.empty() ? kNever : heap_.front()->due_;
}

size_t TimerQueue::Fire(Instant now, size_t most) {
  size_t fired = 0;
  for (; fired < most && next_ <= now; ++fired) {
    Timer& timer = *heap_.front();
    Disarm(timer);
    timer.OnTimer(now);
  }
  return fired;
}

void TimerQueue::MoveEarlier(Timer& timer, Instant when) {
  if (timer.due_ == kNever) {
    timer.position_ = heap_.size();
    heap_.push_back(&timer);
  }
  timer.due_ = when;
  timer.order_ = ++armed_;
  Settle(timer, timer.position_);
  next_ = heap_.front()->due_;
}

// Puts `timer` in the hole at `position`, and moves it up or down to where it belongs.
void TimerQueue::Settle(Timer& timer, size_t position) {
  while (position > 0 && Precedes(timer, *heap_[(position - 1) / 2])) {
    Place(*heap_[(position - 1) / 2], position);
    position = (position - 1) / 2;
  }
  for (size_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
    if (child + 1 < heap_.size() && Precedes(*heap_[child + 1], *heap_[child])) ++child;
    if (!Precedes(*heap_[child], timer)) break;
    Place(*heap_[child], position);
    position = child;
  }
  Place(timer, position);
}

void TimerQueue::Place(Timer& timer, size_t position) {
  heap_[position] = &timer;
  timer.position_ = position;
}

bool TimerQueue::Precedes(const Timer& a, const Timer& b) {
  return a.due_ != b.due_ ? a.due_ < b.due_ : a.order_ < b.order_;
}

}  // namespace flit::internal
