#include "flit/base/timers.h"

#include <algorithm>

namespace flit::internal {
namespace {

// Each entry of the heap has this many below it, which halves the depth of a binary heap.
constexpr size_t kChildren = 4;

}  // namespace

void TimerQueue::Disarm(Timer& timer) {
  if (timer.due_ == kNever) return;
  timer.due_ = kNever;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (last.timer != &timer) Sift(last, timer.position_);
  next_ = heap_.empty() ? kNever : heap_.front().due;
}

void TimerQueue::DisarmAll() {
  for (const Entry& entry : heap_) entry.timer->due_ = kNever;
  heap_.clear();
  next_ = kNever;
}

size_t TimerQueue::Fire(Instant now, size_t most) {
  size_t fired = 0;
  for (; fired < most && next_ <= now; ++fired) {
    Timer& timer = *heap_.front().timer;
    Disarm(timer);
    timer.OnTimer(now);
  }
  return fired;
}

void TimerQueue::MoveEarlier(Timer& timer, Instant when) {
  if (timer.due_ == kNever) {
    timer.position_ = heap_.size();
    heap_.emplace_back();
  }
  timer.due_ = when;
  Sift({when, ++armed_, &timer}, timer.position_);
  next_ = heap_.front().due;
}

// Puts `entry` in the hole at `position`, and moves it up or down to where it belongs.
void TimerQueue::Sift(Entry entry, size_t position) {
  while (position > 0 && entry.Precedes(heap_[(position - 1) / kChildren])) {
    Place(heap_[(position - 1) / kChildren], position);
    position = (position - 1) / kChildren;
  }
  for (size_t first = kChildren * position + 1; first < heap_.size();
       first = kChildren * position + 1) {
    size_t least = first;
    for (size_t child = first + 1; child < std::min(first + kChildren, heap_.size()); ++child) {
      if (heap_[child].Precedes(heap_[least])) least = child;
    }
    if (!heap_[least].Precedes(entry)) break;
    Place(heap_[least], position);
    position = least;
  }
  Place(entry, position);
}

void TimerQueue::Place(const Entry& entry, size_t position) {
  heap_[position] = entry;
  entry.timer->position_ = position;
}

}  // namespace flit::internal
