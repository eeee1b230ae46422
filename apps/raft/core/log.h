// The part of the Raft log that is still in memory: the entries after base().
#pragma once

#include <deque>
#include <utility>

#include "flit/apps/raft/core/types.h"

namespace flit::raft {

class Log {
 public:
  explicit Log(Position base = {}) : base_(base) {}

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

  void Append(EntryView entry) {
    bytes_ += BytesOf(entries_.emplace_back(entry.term, std::string(entry.command)));
  }

  void DropAfter(Index index) {
    for (; last_index() > index; entries_.pop_back()) bytes_ -= BytesOf(entries_.back());
  }

  void DropFirst() {
    base_ = PositionOf(base_.index + 1);
    bytes_ -= BytesOf(entries_.front());
    entries_.pop_front();
  }

 private:
  Position base_;
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace flit::raft
