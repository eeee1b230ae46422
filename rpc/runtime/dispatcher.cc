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
  // Transfers through bulk handles start by way of the inbox, and the answer must not pass them.
  if (core_.guard().IsOwner() && call.bulks == nullptr) [[likely]]
    return call.owner->Answer(call, core_.latest_poll());
  if (call.bulks != nullptr) call.bulks->answer_given = true;
  const auto answer = [this, &call] {
    call.bulks != nullptr ? call.owner->AnswerWithBulk(call, core_.latest_poll())
                          : call.owner->Answer(call, core_.latest_poll());
  };
  if (core_.inbox()->Post(answer, Inbox::Sender::kFlit)) return;
  call.DropBody();
  call.reply = {};
  core_.DropHandle();
}

}  // namespace flit::internal
