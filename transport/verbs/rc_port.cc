#include "flit/transport/verbs/rc_port.h"

#include <fcntl.h>

#include <cerrno>

namespace flit::internal::verbs {

absl::StatusOr<Owned<ibv_comp_channel>> RcPort::CreateEvents(const Device& device) {
  Owned<ibv_comp_channel> events(ibv_create_comp_channel(device.context()));
  if (events == nullptr || fcntl(events->fd, F_SETFL, O_NONBLOCK) != 0) {
    return SystemError(errno, "cannot create a completion channel");
  }
  return events;
}

void RcPort::TakeEvents() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (ibv_get_cq_event(events_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
}

}  // namespace flit::internal::verbs
