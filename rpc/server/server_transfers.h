// What a server session needs only for requests of many packets, bulk handles and RDMA. It is made
// on demand, and watches for transfers that stall.
#pragma once

#include <string>

#include "flit/base/timers.h"
#include "flit/rpc/server/call_parts.h"

namespace flit::internal {

// It counts ticks rather than time, so a pause of this host counts against the client as one tick
// at most.
class ServerTransfers final : public Timer {
 public:
  class Owner : public CallParts::Owner {
   public:
    // Ends a request that has stopped arriving.
    virtual void GiveUp(const ServerCall& call) = 0;
    virtual const Peer& peer() const = 0;

   protected:
    ~Owner() = default;
  };

  ServerTransfers(ServerContext& server, CallSlots& slots, AnswerWriter& answers, Owner& owner)
      : server_(server), owner_(owner), answers_(answers), parts_(server, slots, answers, owner) {}
  ~ServerTransfers() override { server_.timers.Disarm(*this); }

  CallParts& parts() { return parts_; }
  MemoryBudget::Account& account() { return account_; }

  // The call leaves the list, with Unlink, when it is whole or ends.
  void AddArriving(ServerCall& call, Instant now) {
    arriving_.PushBack(call);
    Watch(now);
  }
  // Call when an order has started.
  void Watch(Instant now);
  void NoteProgress() { progressed_ = true; }

  void OnTimer(Instant now) override;

 private:
  Duration tick() const;
  bool HoldsMemory();

  ServerContext& server_;
  Owner& owner_;
  const AnswerWriter& answers_;
  IntrusiveList<ServerCall> arriving_;
  MemoryBudget::Account account_;
  CallParts parts_;
  bool progressed_ = false;
  Duration stalled_for_{};
  uint64_t last_heard_ = 0;  // The highest packet number at the previous tick.
  Duration silent_for_{};
};

}  // namespace flit::internal
