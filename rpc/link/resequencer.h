// Puts a link's packets back in order where the network reorders them. The rest of the protocol
// can then take a gap in the numbers for a loss.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "flit/base/timers.h"
#include "flit/rpc/function.h"
#include "flit/rpc/link/rail.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

// A link waits for nothing until one of its packets has come late, so on a path that keeps order a
// loss shows at once. After that, a packet that has overtaken others is copied and kept until they
// come, for at most twice the lateness seen lately. One of these serves a whole endpoint.
class Resequencer {
 public:
  using Deliver = Function<void(const RxPacket&, const BurstTime&)>;

  struct Decision {
    bool kept = false;  // Do not handle the packet now: it will be delivered again.
    // The link has packets waiting. Ask about its next packet too, and call Release after this one.
    bool has_waiting = false;
    Duration patience{};  // How long the link now waits for a missing packet.
  };

  Resequencer(TimerQueue& timers, EndpointStats& stats, Deliver deliver)
      : timers_(timers), stats_(stats), deliver_(std::move(deliver)) {}

  // `largest` is the highest sequence number that the link has handled. `longest_wait` is about
  // where sending a packet again becomes quicker than waiting for it.
  Decision Admit(const wire::Header& header, uint64_t largest, Duration longest_wait,
                 const RxPacket& received, const BurstTime& time);

  // Delivers the packets of the same link whose turn has come. That may end its session.
  void Release(const wire::Header& header, Instant now);

 private:
  using Key = std::tuple<uint64_t, uint32_t, wire::PacketType>;  // Token, rail and direction.

  struct Early {
    std::vector<std::byte> bytes;
    Route from;
    bool marked;
    BurstTime time;
  };

  // Packets from `first` to `last` that were given up, and since when they had been missing.
  struct Skip {
    uint64_t first;
    uint64_t last;
    Instant since;
  };

  // One direction of one link.
  struct Stream final : Timer {
    Stream(Resequencer& of, Key name) : owner(of), key(name) {}
    void OnTimer(Instant now) override { owner.OnTimer(*this, now); }

    void NoteLateness(Duration lateness);
    Duration patience() const;

    Resequencer& owner;
    const Key key;
    uint64_t next = 0;
    std::map<uint64_t, Early> early;
    std::deque<std::pair<uint64_t, Instant>> arrivals;  // Of the early packets, oldest first.
    std::deque<Skip> skips;
    Duration longest_wait{};
    // The greatest lateness in this epoch and in the one before. Zero: nothing came late.
    Duration lateness{};
    Duration former_lateness{};
    Instant epoch_end{};
  };

  static Key KeyOf(const wire::Header& header) {
    return {header.token, wire::RailOf(header.number), header.type};
  }
  void Watch(const Key& key, Duration longest_wait, Instant now);
  void Keep(Stream& stream, uint64_t number, const RxPacket& received, const BurstTime& time);
  // Gives up every missing packet below `through`, and delivers what is then in order.
  void DeliverThrough(Stream& stream, uint64_t through, Instant now);
  void OnTimer(Stream& stream, Instant now);

  TimerQueue& timers_;
  EndpointStats& stats_;
  Deliver deliver_;
  std::map<Key, Stream> streams_;
  size_t kept_bytes_ = 0;
  bool delivering_ = false;
};

}  // namespace flit::internal
