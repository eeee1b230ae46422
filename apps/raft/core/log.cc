#include "flit/apps/raft/core/log.h"

namespace flit::raft {

const Roster& Log::RosterAt(Index index) const {
  size_t place = rosters_.size() - 1;
  while (place > 0 && rosters_[place].version > index) --place;
  return rosters_[place];
}

void Log::DropAfter(Index index) {
  for (; last_index() > index; entries_.pop_back()) bytes_ -= BytesOf(entries_.back());
  while (rosters_.size() > 1 && roster().version > index) rosters_.pop_back();
}

void Log::NoteRoster(std::string_view command) {
  std::optional<Roster> roster = ParseRoster(command);
  if (roster && roster->version == last_index()) rosters_.push_back(*std::move(roster));
}

}  // namespace flit::raft
