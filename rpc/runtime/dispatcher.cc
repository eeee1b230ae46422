#include "flit/rpc/runtime/dispatcher.h"

namespace flit::internal {

void Dispatcher::Run(Method& method, ServerCall& call) {
  if (method.where == RunOn::kDispatchThread) [[likely]] {
    barrier_.Run("a handler", [&] { method.handler(Request(&call)); });
  } else {
    Submit(method, call);
  }
}

[[gnu::noinline]] void Dispatcher::Submit(Method& method, ServerCall& call) {
  workers_->Submit(*this, method.handler, Request(&call));
}

void Dispatcher::RunOnWorker(Handler& handler, Request request) {
  if (request.cancelled()) {
    // Under overload, work that nobody waits for would keep the queue from ever draining.
    return std::move(request).Fail(absl::DeadlineExceededError("expired in the worker queue"));
  }
  try {
    handler(std::move(request));
  } catch (...) {
    inbox_.Post([this, what = DescribeException("a handler")] { barrier_.Report(what); },
                Inbox::Sender::kFlit);
  }
}

bool Dispatcher::Answer(ServerCall& call) {
  // Transfers through bulk handles start by way of the inbox, and the answer must not pass them.
  if (guard_.IsOwner() && call.bulks == nullptr) [[likely]] {
    call.owner->Answer(call, clock_.latest_poll());
    return true;
  }
  if (inbox_.inherited()) return false;
  if (call.bulks != nullptr) call.bulks->answer_given = true;
  const auto answer = [this, &call] {
    call.bulks != nullptr ? call.owner->AnswerWithBulk(call, clock_.latest_poll())
                          : call.owner->Answer(call, clock_.latest_poll());
  };
  if (inbox_.Post(answer, Inbox::Sender::kFlit)) return true;
  call.DropBody();
  call.reply = {};
  return false;
}

}  // namespace flit::internal
