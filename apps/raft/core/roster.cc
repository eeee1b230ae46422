#include "flit/apps/raft/core/roster.h"

#include <algorithm>
#include <utility>

#include "flit/apps/support/bytes.h"

namespace flit::raft {

Roster Roster::Of(const std::vector<std::string>& addresses) {
  Roster roster;
  for (const std::string& address : addresses)
    roster.members.push_back({roster.next_id++, Seat::kVoting, address});
  return roster;
}

const Member* Roster::Find(NodeId id) const {
  const auto found = std::ranges::find(members, id, &Member::id);
  return found == members.end() ? nullptr : &*found;
}

const Member* Roster::At(std::string_view address) const {
  const auto found = std::ranges::find(members, address, &Member::address);
  return found == members.end() ? nullptr : &*found;
}

NodeId Roster::voters() const { return std::ranges::count_if(members, &Member::votes); }

bool Roster::is_changing() const {
  return std::ranges::any_of(members, [](const Member& one) { return one.seat != Seat::kVoting; });
}

Roster Roster::Adding(std::string address) const {
  Roster next = *this;
  next.members.push_back({next.next_id++, Seat::kJoining, std::move(address)});
  return next;
}

Roster Roster::Seating(NodeId id, Seat seat) const {
  Roster next = *this;
  std::ranges::find(next.members, id, &Member::id)->seat = seat;
  return next;
}

Roster Roster::Without(NodeId id) const {
  Roster next = *this;
  std::erase_if(next.members, [id](const Member& member) { return member.id == id; });
  return next;
}

std::string Encode(const Roster& roster) {
  std::string command;
  apps::ByteWriter writer(command);
  writer.U8(kRosterVerb).U64(roster.version).U32(roster.next_id).U8(roster.members.size());
  for (const Member& member : roster.members)
    writer.U32(member.id).U8(static_cast<uint8_t>(member.seat)).Text(member.address);
  return command;
}

std::optional<Roster> ParseRoster(std::string_view command) {
  apps::ByteReader reader(command);
  if (reader.U8() != kRosterVerb) return std::nullopt;
  Roster roster = {reader.U64(), reader.U32()};
  roster.members.resize(reader.UpTo(uint8_t{kMostNodes}));
  for (Member& member : roster.members)
    member = {reader.U32(), reader.UpTo(Seat::kLeaving), std::string(reader.Text())};
  return reader.ok() ? std::optional(std::move(roster)) : std::nullopt;
}

}  // namespace flit::raft
