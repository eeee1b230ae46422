// Decides which multi-packet messages may be received now, within the limits on memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "flit/base/intrusive_list.h"

namespace flit::internal {

// A message needs room in its session's account and in the endpoint's, and waits for each in turn,
// first come first served. Small messages have a share of both to themselves, so that large ones
// cannot hold them up. A message larger than a whole share is let in alone.
class MemoryBudget {
 public:
  static constexpr size_t kSmallMessage = 64 * 1024;

  class Reservation;

  class Account {
    friend class MemoryBudget;

    struct Lane {
      size_t used = 0;
      IntrusiveList<Reservation> waiting;
    };
    std::array<Lane, 2> lanes_;  // Small, large.
  };

  // Release it before destroying it.
  class Reservation : public ListNode {
   public:
    bool held() const { return stage_ == Stage::kHeld; }

   private:
    friend class MemoryBudget;
    enum class Stage : uint8_t { kNone, kWaitingForSession, kWaitingForEndpoint, kHeld };

    size_t lane() const { return bytes_ > kSmallMessage ? 1 : 0; }

    Account* account_ = nullptr;
    size_t bytes_ = 0;
    Stage stage_ = Stage::kNone;
  };

  MemoryBudget(size_t total, size_t per_session);

  // Returns true if the room is held at once. Otherwise PopGranted gives the reservation later.
  bool Reserve(Reservation& reservation, Account& account, size_t bytes);

  // Gives back the room, or the place in the queue. Harmless if there is neither.
  void Release(Reservation& reservation);

  bool has_granted() const { return !granted_.empty(); }
  Reservation* PopGranted() { return granted_.PopFront(); }

  size_t reserved_bytes() const { return endpoint_.lanes_[0].used + endpoint_.lanes_[1].used; }

 private:
  static Reservation* AdmitNext(Account::Lane& lane, size_t limit);
  void Advance(Account& account, size_t lane);

  std::array<size_t, 2> endpoint_limits_;
  std::array<size_t, 2> session_limits_;
  Account endpoint_;
  IntrusiveList<Reservation> granted_;
};

}  // namespace flit::internal
