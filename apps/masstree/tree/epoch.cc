#include "flit/apps/masstree/tree/epoch.h"

#include <algorithm>

namespace flit::masstree {

EpochPin::Thread& EpochPin::Enrol() {
  struct Leaver {
    ~Leaver() {
      own_->taken.store(false, std::memory_order_release);
      own_ = nullptr;
    }
  };
  thread_local const Leaver leaver;

  Thread* head = threads_.load(std::memory_order_acquire);
  for (own_ = head; own_ != nullptr; own_ = own_->next) {
    if (!own_->taken.exchange(true, std::memory_order_acquire)) return *own_;
  }
  own_ = new Thread;
  do {
    own_->next = head;
    own_->number = head == nullptr ? 0 : head->number + 1;
  } while (!threads_.compare_exchange_weak(head, own_, std::memory_order_acq_rel));
  return *own_;
}

uint64_t EpochPin::Oldest() {
  uint64_t oldest = kIdle;
  Thread* thread = threads_.fetch_add(0, std::memory_order_acq_rel);
  for (; thread != nullptr; thread = thread->next) {
    oldest = std::min(oldest, thread->pinned.fetch_add(0, std::memory_order_acq_rel));
  }
  return oldest;
}

}  // namespace flit::masstree
