#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/verbs/adapter.h"
#include "flit/transport/verbs/owned.h"

namespace flit::internal::verbs {

// What the RC queue pairs of one endpoint share: the means of waking it.
class RcPort {
 public:
  static absl::StatusOr<Owned<ibv_comp_channel>> CreateEvents(const Device& device);

  RcPort(Adapter& adapter, Owned<ibv_comp_channel> events, std::shared_ptr<WakeSignal> attention)
      : adapter_(adapter), events_(std::move(events)), attention_(std::move(attention)) {}

  Adapter& adapter() const { return adapter_; }
  const std::shared_ptr<WakeSignal>& attention() const { return attention_; }

  // An armed completion queue makes the descriptor readable, until TakeEvents().
  ibv_comp_channel* events() const { return events_.get(); }
  int event_fd() const { return events_->fd; }
  void TakeEvents();

  const std::vector<ibv_qp*>& pairs() const { return pairs_; }
  void Add(ibv_qp* pair) { pairs_.push_back(pair); }
  void Remove(ibv_qp* pair) { std::erase(pairs_, pair); }

 private:
  Adapter& adapter_;
  const Owned<ibv_comp_channel> events_;
  const std::shared_ptr<WakeSignal> attention_;
  std::vector<ibv_qp*> pairs_;
};

}  // namespace flit::internal::verbs
