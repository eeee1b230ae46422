#include "flit/apps/pm/rdma/planner.h"

#include <algorithm>

namespace flit::pm::internal {

const std::vector<Planner::Step>& Planner::Plan(const Operation& operation) {
  steps_.clear();
  if (operation.kind == Kind::kWrite) {
    PlanWrite(operation.range());
  } else if (operation.kind == Kind::kDrain) {
    PlanDrain(operation.flush_type());
  } else if (operation.kind == Kind::kAtomicWrite && native_) {
    const Range word = {operation.offset, sizeof(operation.value)};
    steps_.emplace_back(Move{Move::Kind::kAtomicWrite, word, operation.value});
    NoteWritten(word);
  } else {
    PlanCall(operation);
  }
  return steps_;
}

void Planner::PlanWrite(Range range) {
  for (uint64_t at = range.offset; at < range.end(); at += Lane::kLongestWrite) {
    const uint64_t length = std::min<uint64_t>(Lane::kLongestWrite, range.end() - at);
    steps_.emplace_back(Move{Move::Kind::kWrite, {at, length}});
  }
  NoteWritten(range);
}

// A drain goes to the server even if nothing was written, so that a fenced writer finds out.
void Planner::PlanDrain(FlushType type) {
  const Range hull = since_persistent_.Hull();
  if (type == FlushType::kVisibility) {
    steps_.emplace_back(Move{native_ ? Move::Kind::kVisibleFlush : Move::Kind::kRead, hull});
  } else if (type == FlushType::kPersistence && native_) {
    steps_.emplace_back(Move{Move::Kind::kPersistentFlush, hull});
  } else {
    const WrittenRanges& written = type == FlushType::kDeep ? since_deep_ : since_persistent_;
    for (const Range piece : written.Pieces(kMostData)) {
      PlanCall(Operation::On(Kind::kWritten, piece));
    }
    PlanCall(Operation::Drain(type));
  }
  writes_are_placed_ = true;
  if (type != FlushType::kVisibility) since_persistent_.Clear();
  if (type == FlushType::kDeep) since_deep_.Clear();
}

void Planner::PlanCall(const Operation& operation) {
  if (!writes_are_placed_) steps_.emplace_back(Move{Move::Kind::kRead});
  writes_are_placed_ = true;
  steps_.emplace_back(operation);
}

void Planner::NoteWritten(Range range) {
  writes_are_placed_ = false;
  since_persistent_.Add(range);
  since_deep_.Add(range);
}

}  // namespace flit::pm::internal
