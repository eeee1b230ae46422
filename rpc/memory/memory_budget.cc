#include "flit/rpc/memory/memory_budget.h"

namespace flit::internal {
namespace {

std::array<size_t, 2> SplitIntoLanes(size_t bytes) { return {bytes / 8, bytes - bytes / 8}; }

}  // namespace

MemoryBudget::MemoryBudget(size_t total, size_t per_session)
    : endpoint_limits_(SplitIntoLanes(total)), session_limits_(SplitIntoLanes(per_session)) {}

bool MemoryBudget::Reserve(Reservation& reservation, Account& account, size_t bytes) {
  reservation.account_ = &account;
  reservation.bytes_ = bytes;
  reservation.stage_ = Reservation::Stage::kWaitingForSession;
  account.lanes_[reservation.lane()].waiting.PushBack(reservation);
  Advance(account, reservation.lane());
  if (reservation.held()) reservation.Unlink();
  return reservation.held();
}

void MemoryBudget::Release(Reservation& reservation) {
  if (reservation.stage_ == Reservation::Stage::kNone) return;
  const size_t lane = reservation.lane();
  if (reservation.stage_ == Reservation::Stage::kHeld)
    endpoint_.lanes_[lane].used -= reservation.bytes_;
  if (reservation.stage_ != Reservation::Stage::kWaitingForSession) {
    reservation.account_->lanes_[lane].used -= reservation.bytes_;
  }
  reservation.stage_ = Reservation::Stage::kNone;
  reservation.Unlink();
  Advance(*reservation.account_, lane);
}

MemoryBudget::Reservation* MemoryBudget::AdmitNext(Account::Lane& lane, size_t limit) {
  const Reservation* next = lane.waiting.front();
  if (next == nullptr || (lane.used != 0 && lane.used + next->bytes_ > limit)) return nullptr;
  lane.used += next->bytes_;
  return lane.waiting.PopFront();
}

void MemoryBudget::Advance(Account& account, size_t lane) {
  while (Reservation* next = AdmitNext(account.lanes_[lane], session_limits_[lane])) {
    next->stage_ = Reservation::Stage::kWaitingForEndpoint;
    endpoint_.lanes_[lane].waiting.PushBack(*next);
  }
  while (Reservation* next = AdmitNext(endpoint_.lanes_[lane], endpoint_limits_[lane])) {
    next->stage_ = Reservation::Stage::kHeld;
    granted_.PushBack(*next);
  }
}

}  // namespace flit::internal
