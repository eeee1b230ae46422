// The store, with the position of the last applied entry and any snapshot that is being taken.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "flit/apps/raft/core/roster.h"
#include "flit/apps/raft/kv/store.h"
#include "flit/rpc/function.h"

namespace flit::raft {

class StateMachine {
 public:
  using Taken = Function<void(std::shared_ptr<const Snapshot>)>;

  explicit StateMachine(size_t piece_bytes) : piece_bytes_(piece_bytes) {}

  const Store& store() const { return store_; }
  Store& store() { return store_; }
  Index applied() const { return applied_.index; }

  Store::Result Apply(const Entry& entry) {
    applied_ = {entry.term, applied_.index + 1};
    if (entry.command.starts_with(kRosterVerb)) [[unlikely]]
      roster_ = entry.command;
    const Store::Result result = store_.Apply(applied_.index, entry.command);
    changed_.push_back(result.changed);
    return result;
  }

  // Whether an applied entry that is still in the log has stored or removed its key.
  bool Changed(Index index) const { return changed_[changed_.size() - 1 - (applied() - index)]; }
  void ForgetUpTo(Index index) {
    while (changed_.size() > applied() - index) changed_.pop_front();
  }

  // A snapshot that was being taken starts again, from the new store.
  void Restore(const Snapshot& snapshot, Store store);
  // Counts those. A copy of the store cannot go on after one.
  uint64_t restores() const { return restores_; }

  // Joins the snapshot that is being taken, or starts one. `done` runs from Continue.
  void TakeSnapshot(Taken done);
  // Does a little of that work. True if more is left.
  bool Continue();
  // Entries after this must be kept, for the sake of that snapshot.
  Index needed_after() const { return waiters_.empty() ? applied() : taking_.position.index; }

 private:
  void Start();

  const size_t piece_bytes_;
  Store store_;
  Position applied_;
  std::string roster_;  // The latest that was applied, encoded.
  std::deque<bool> changed_;
  uint64_t restores_ = 0;
  Snapshot taking_;
  std::vector<Taken> waiters_;
};

}  // namespace flit::raft
