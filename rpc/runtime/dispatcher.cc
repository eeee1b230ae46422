#include "flit/rpc/runtime/dispatcher.h"

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

void Dispatcher::Run(Method& method, ServerCall& call) {
  if (method.where == RunOn::kDispatchThread) [[likely]] {
    method.handler(Request(&call));
  } else {
    workers_->Submit(&core_, method.handler, Request(&call));
  }
}

void Dispatcher::Answer(ServerCall& call) {
  if (core_.guard().IsOwner()) [[likely]]
    return call.owner->Answer(call, core_.latest_poll());
  if (core_.inbox()->Post([this, &call] { Answer(call); }, Inbox::Sender::kFlit)) return;
  call.DropBody();
  call.reply = {};
  core_.DropHandle();
}

}  // namespace flit::internal
