#include "flit/cc/timing_wheel.h"

#include <algorithm>
#include <bit>

namespace flit::cc {
namespace {

int64_t TickAtOrBefore(Instant time) { return time.time_since_epoch() / TimingWheel::kTick; }
int64_t TickAtOrAfter(Instant time) { return TickAtOrBefore(time - Duration(1)) + 1; }
uint64_t Bit(uint32_t index) { return uint64_t{1} << index % 64; }

}  // namespace

void TimingWheel::Schedule(Entry& entry, Instant departure, Instant now) {
  Remove(entry);
  if (slots_ == nullptr) slots_ = std::make_unique<std::array<Entry*, kSlots>>();
  if (empty()) cursor_ = TickAtOrBefore(now);
  entry.departure_ = departure;
  Insert(entry);
}

void TimingWheel::Insert(Entry& entry) {
  entry.slot_ = std::clamp(TickAtOrAfter(entry.departure_), cursor_, cursor_ + kSlots - 1) % kSlots;
  Entry*& first = (*slots_)[entry.slot_];
  if (first == nullptr) {
    first = entry.previous_ = entry.next_ = &entry;
    occupied_[entry.slot_ / 64] |= Bit(entry.slot_);
    occupied_words_ |= Bit(entry.slot_ / 64);
    return;
  }
  entry.previous_ = first->previous_;
  entry.next_ = first;
  first->previous_->next_ = &entry;
  first->previous_ = &entry;
}

void TimingWheel::Remove(Entry& entry) {
  if (!entry.scheduled()) return;
  Entry*& first = (*slots_)[entry.slot_];
  if (entry.next_ == &entry) {
    first = nullptr;
    occupied_[entry.slot_ / 64] &= ~Bit(entry.slot_);
    if (occupied_[entry.slot_ / 64] == 0) occupied_words_ &= ~Bit(entry.slot_ / 64);
  } else {
    if (first == &entry) first = entry.next_;
    entry.previous_->next_ = entry.next_;
    entry.next_->previous_ = entry.previous_;
  }
  entry.next_ = nullptr;
}

TimingWheel::Entry* TimingWheel::Release(Instant now) {
  const int64_t present = TickAtOrBefore(now);
  while (!empty()) {
    const int64_t tick = FirstOccupiedTick();
    cursor_ = std::max(cursor_, std::min(tick, present));
    if (tick > present) break;
    Entry& entry = *(*slots_)[tick % kSlots];
    Remove(entry);
    if (entry.departure_ <= now) return &entry;
    if (empty()) cursor_ = present;
    Insert(entry);
  }
  return nullptr;
}

int64_t TimingWheel::FirstOccupiedTick() const {
  const uint32_t start = cursor_ % kSlots;
  const uint64_t rest_of_word = occupied_[start / 64] >> start % 64;
  if (rest_of_word != 0) return cursor_ + std::countr_zero(rest_of_word);
  const uint32_t next_word = (start / 64 + 1) % 64;
  const uint32_t word =
      (next_word + std::countr_zero(std::rotr(occupied_words_, static_cast<int>(next_word)))) % 64;
  const uint32_t slot = word * 64 + std::countr_zero(occupied_[word]);
  return cursor_ + (slot + kSlots - start) % kSlots;
}

}  // namespace flit::cc
