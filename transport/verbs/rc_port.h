// What the reliable connections of one endpoint share: the descriptors that wake it.
#pragma once

#include <memory>
#include <vector>

#include "flit/base/descriptor.h"
#include "flit/transport/verbs/adapter/adapter.h"
#include "flit/transport/verbs/device/owned.h"

namespace flit::internal::verbs {

class RcPort {
 public:
  RcPort(Adapter& adapter, Owned<ibv_comp_channel> events, std::shared_ptr<WakeSignal> attention)
      : adapter_(adapter), events_(std::move(events)), attention_(std::move(attention)) {}

  Adapter& adapter() const { return adapter_; }
  const std::shared_ptr<WakeSignal>& attention() const { return attention_; }

  // An armed completion queue makes the descriptor readable, until TakeEvents().
  ibv_comp_channel* events() const { return events_.get(); }
  int event_fd() const { return events_->fd; }
  void TakeEvents() {
    ibv_cq* queue = nullptr;
    void* context = nullptr;
    while (ibv_get_cq_event(events_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  }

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
