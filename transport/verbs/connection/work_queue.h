// The sending side of a connected RcConnection, which must outlive it.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "flit/transport/verbs/connection/work.h"

namespace flit::internal::verbs {

// Work is numbered from 1, and completes in order. Soft-RoCE complains neither of an overflowing
// queue nor of too many FLUSHes at once, so the limits are kept here. After an error the connection
// is of no more use.
class WorkQueue {
 public:
  WorkQueue(ibv_qp* pair, uint32_t depth, uint32_t read_slots, bool soft_roce)
      : pair_(pair), depth_(depth), read_slots_(read_slots), soft_roce_(soft_roce) {}

  // Takes the work for the next Send(), unless there is no room until some has completed. A flush
  // may take two entries, and two numbers.
  [[nodiscard]] bool Add(const Work& work);
  // Hands what was added to the device. All of it will show in completed().
  absl::Status Send();
  // Takes completions, without blocking.
  absl::Status Poll();

  bool has_read_slot() const { return in_read_slots_.size() < read_slots_; }
  uint64_t added() const { return added_; }
  uint64_t completed() const { return completed_; }

 private:
  int PostChain(std::span<Work> chain, uint64_t first_number);

  ibv_qp* pair_;
  uint32_t depth_;
  uint32_t read_slots_;
  bool soft_roce_;
  uint64_t added_ = 0;
  uint64_t completed_ = 0;
  uint64_t last_fenced_ = 0;
  std::deque<uint64_t> in_read_slots_;
  std::vector<Work> unsent_;
  // Scratch space for PostChain(), kept to save allocations.
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> pieces_;
};

}  // namespace flit::internal::verbs
