// The part of the Raft log that is still in memory: the entries after base().
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "flit/apps/raft/core/roster.h"
#include "flit/apps/raft/core/types.h"

namespace flit::raft {

class Log {
 public:
  // `roster` is the one in force at `base`.
  explicit Log(Position base = {}, Roster roster = {}) : base_(base), rosters_{std::move(roster)} {}

  Position base() const { return base_; }
  Index last_index() const { return base_.index + entries_.size(); }
  Position last() const { return PositionOf(last_index()); }
  // Roughly the memory that the entries take.
  size_t bytes() const { return bytes_; }
  static size_t BytesOf(const Entry& entry) { return sizeof(entry) + entry.command.size(); }

  // After base(), up to the last.
  const Entry& operator[](Index index) const { return entries_[index - base_.index - 1]; }
  // From base() up to the last.
  Position PositionOf(Index index) const {
    return index == base_.index ? base_ : Position{(*this)[index].term, index};
  }
  bool Has(Position position) const {
    return position.index >= base_.index && position.index <= last_index() &&
           PositionOf(position.index) == position;
  }

  // A roster is in force as soon as it is in the log, committed or not.
  const Roster& roster() const { return rosters_.back(); }
  // From base() on.
  const Roster& RosterAt(Index index) const;
  // Nothing stores a new cluster's roster. This sets it, unless a later one is in force at base().
  void SetFirstRoster(Roster roster) {
    if (rosters_.front().version == 0) rosters_.front() = std::move(roster);
  }

  void Append(EntryView entry) {
    bytes_ += BytesOf(entries_.emplace_back(entry.term, std::string(entry.command)));
    if (entry.command.starts_with(kRosterVerb)) [[unlikely]]
      NoteRoster(entry.command);
  }

  void DropAfter(Index index);

  void DropFirst() {
    base_ = PositionOf(base_.index + 1);
    bytes_ -= BytesOf(entries_.front());
    entries_.pop_front();
    if (rosters_.size() > 1 && rosters_[1].version == base_.index) [[unlikely]]
      rosters_.erase(rosters_.begin());
  }

 private:
  void NoteRoster(std::string_view command);

  Position base_;
  std::vector<Roster> rosters_;  // That of base(), and then those among the entries.
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace flit::raft
