// Turns each operation on a region into RDMA moves and calls. The caller must make no call until
// all earlier moves have completed.
#pragma once

#include <variant>
#include <vector>

#include "flit/apps/pm/protocol/operation.h"
#include "flit/apps/pm/rdma/lane.h"
#include "flit/apps/pm/rdma/written_ranges.h"

namespace flit::pm::internal {

class Planner {
 public:
  using Step = std::variant<Move, Operation>;

  explicit Planner(Path path) : native_(path == Path::kNative) {}

  // The result is valid until the next Plan(). A write is cut into pieces, which are not yet
  // staged.
  const std::vector<Step>& Plan(const Operation& operation);

 private:
  void PlanWrite(Range range);
  void PlanDrain(FlushType type);
  void PlanCall(const Operation& operation);
  void NoteWritten(Range range);

  const bool native_;
  // A write's completion says only that the server's NIC has it, so a call could overtake it.
  bool writes_are_placed_ = true;
  // The server does not see one-sided writes, so a drain must say what they were.
  WrittenRanges since_persistent_;
  WrittenRanges since_deep_;
  std::vector<Step> steps_;
};

}  // namespace flit::pm::internal
