#include "flit/apps/raft/server/state_machine.h"

#include <utility>

namespace flit::raft {

void StateMachine::Restore(const Snapshot& snapshot, Store store) {
  store_ = std::move(store);
  applied_ = snapshot.position;
  roster_ = snapshot.roster;
  changed_.clear();
  ++restores_;
  if (!waiters_.empty()) Start();
}

void StateMachine::TakeSnapshot(Taken done) {
  if (waiters_.empty()) Start();
  waiters_.push_back(std::move(done));
}

void StateMachine::Start() {
  taking_ = {applied_, {}, roster_};
  store_.StartSnapshot(piece_bytes_);
}

bool StateMachine::Continue() {
  if (waiters_.empty()) return false;
  if (std::optional<std::vector<std::string>> pieces = store_.ContinueSnapshot()) {
    const auto snapshot =
        std::make_shared<const Snapshot>(taking_.position, *std::move(pieces), taking_.roster);
    for (Taken& done : std::exchange(waiters_, {})) done(snapshot);
  }
  return !waiters_.empty();
}

}  // namespace flit::raft
