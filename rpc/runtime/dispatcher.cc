#include "flit/rpc/runtime/dispatcher.h"

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

void Dispatcher::Run(Method& method, ServerCall& call) {
  if (method.where == RunOn::kDispatchThread) [[likely]] {
    barrier_.Run("a handler", [&] { method.handler(Request(&call)); });
  } else {
    workers_->Submit(*this, method.handler, Request(&call));
  }
}

void Dispatcher::RunOnWorker(Handler& handler, Request request) {
  if (request.cancelled()) {
    // Under overload, work that nobody waits for would keep the queue from ever draining.
    return std::move(request).Fail(absl::DeadlineExceededError("expired in the worker queue"));
  }
  try {
    handler(std::move(request));
  } catch (...) {
    core_.inbox()->Post([this, what = DescribeException("a handler")] { barrier_.Report(what); },
                        Inbox::Sender::kFlit);
  }
}

void Dispatcher::Answer(ServerCall& call) {
  // Transfers through bulk handles start by way of the inbox, and the answer must not pass them.
  if (core_.guard().IsOwner() && call.bulks == nullptr) [[likely]]
    return call.owner->Answer(call, core_.latest_poll());
  if (core_.inherited()) return;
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
