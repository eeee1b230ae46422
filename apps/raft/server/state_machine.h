// The store, with the position of the last applied entry and any snapshot that is being taken.
#pragma once

#include <memory>
#include <vector>

#include "flit/apps/raft/kv/store.h"
#include "flit/rpc/function.h"

namespace flit::raft {

class StateMachine {
 public:
  using Taken = Function<void(std::shared_ptr<const Snapshot>)>;

  explicit StateMachine(size_t piece_bytes) : piece_bytes_(piece_bytes) {}

  const Store& store() const { return store_; }
  Index applied() const { return applied_.index; }

  Store::Result Apply(const Entry& entry) {
    applied_ = {entry.term, applied_.index + 1};
    return store_.Apply(applied_.index, entry.command);
  }

  // A snapshot that was being taken starts again, from the new store.
  void Restore(Position position, Store store);

  // Joins the snapshot that is being taken, or starts one. `done` runs from Continue.
  void TakeSnapshot(Taken done);
  // Does a little of that work. True if more is left.
  bool Continue();
  // Entries after this must be kept, for the sake of that snapshot.
  Index needed_after() const { return waiters_.empty() ? applied() : taking_.index; }

 private:
  void Start();

  const size_t piece_bytes_;
  Store store_;
  Position applied_;
  Position taking_;
  std::vector<Taken> waiters_;
};

}  // namespace flit::raft
