#include "flit/apps/raft/kv/sessions.h"

#include <algorithm>

namespace flit::raft {

void Sessions::Open(uint64_t id, Index now, size_t most) {
  if (!sessions_.empty() && sessions_.size() >= most) {
    std::vector<Index> uses;
    uses.reserve(sessions_.size());
    for (const auto& [other, session] : sessions_) uses.push_back(session.last_used);
    const size_t kept = most * 3 / 4;
    const auto last_expired = uses.begin() + static_cast<ptrdiff_t>(uses.size() - kept - 1);
    std::ranges::nth_element(uses, last_expired);
    std::erase_if(sessions_,
                  [&](const auto& entry) { return entry.second.last_used <= *last_expired; });
  }
  sessions_[id].last_used = now;
}

Sessions::Lane* Sessions::Use(uint64_t id, uint8_t lane, Index now) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return nullptr;
  Session& session = found->second;
  session.last_used = now;
  if (lane >= session.lanes.size()) session.lanes.resize(lane + 1);
  return &session.lanes[lane];
}

void Sessions::LoadOne(apps::ByteReader& reader) {
  Session& session = sessions_[reader.U64()];
  session.last_used = reader.U64();
  const uint32_t lanes = reader.U32();
  if (lanes > kLanes) return reader.Refuse();
  session.lanes.resize(lanes);
  for (Lane& lane : session.lanes) lane = {reader.U64(), reader.UpTo(Outcome::kSuperseded)};
}

}  // namespace flit::raft
