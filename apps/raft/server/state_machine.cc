#include "flit/apps/raft/server/state_machine.h"

#include <utility>

namespace flit::raft {

void StateMachine::Restore(Position position, Store store) {
  store_ = std::move(store);
  applied_ = position;
  if (!waiters_.empty()) Start();
}

void StateMachine::TakeSnapshot(Taken done) {
  if (waiters_.empty()) Start();
  waiters_.push_back(std::move(done));
}

void StateMachine::Start() {
  taking_ = applied_;
  store_.StartSnapshot(piece_bytes_);
}

bool StateMachine::Continue() {
  if (waiters_.empty()) return false;
  if (std::optional<std::vector<std::string>> pieces = store_.ContinueSnapshot()) {
    const auto snapshot = std::make_shared<const Snapshot>(taking_, *std::move(pieces));
    for (Taken& done : std::exchange(waiters_, {})) done(snapshot);
  }
  return !waiters_.empty();
}

}  // namespace flit::raft
