// Client sessions, which make each write apply once.
#pragma once

#include <map>
#include <vector>

#include "flit/apps/raft/core/types.h"
#include "flit/apps/raft/kv/command.h"
#include "flit/apps/support/bytes.h"

namespace flit::raft {

// What each client has had applied, so that a write which is sent again applies once. It is part of
// the replicated state, so expiry goes by the log and never by a clock.
class Sessions {
 public:
  struct Lane {
    uint64_t sequence = 0;
    Outcome outcome = Outcome::kSuperseded;
  };

  // If there are `most` already, the quarter that were used least recently expire.
  void Open(uint64_t id, Index now, size_t most);
  // Null if the session has expired.
  Lane* Use(uint64_t id, uint8_t lane, Index now);
  size_t size() const { return sessions_.size(); }

  // Calls `start` for each session, and appends that to the writer which it gives.
  template <typename Start>
  void Save(Start start) const {
    for (const auto& [id, session] : sessions_) {
      apps::ByteWriter writer = start();
      writer.U64(id).U64(session.last_used).U32(session.lanes.size());
      for (const Lane& lane : session.lanes)
        writer.U64(lane.sequence).U8(static_cast<uint8_t>(lane.outcome));
    }
  }
  void LoadOne(apps::ByteReader& reader);

 private:
  struct Session {
    Index last_used = 0;
    std::vector<Lane> lanes;
  };

  std::map<uint64_t, Session> sessions_;
};

}  // namespace flit::raft
