#include "flit/rpc/streams/handler_threads.h"

#include <string>
#include <utility>

#include "flit/base/thread.h"

namespace flit::internal {

absl::Status HandlerThreads::Start(Function<void()> handler) {
  const auto place = threads_.emplace(threads_.end());
  absl::StatusOr<std::jthread> thread =
      StartThread("flit-stream", [this, place, handler = std::move(handler)]() mutable {
        core_.dispatcher().workers().AdoptThisThread();
        std::string exception;
        try {
          std::exchange(handler, nullptr)();
        } catch (...) {
          exception = DescribeException("a handler");
        }
        if (core_.inherited()) Die("a child of fork() returned from a stream's handler");
        core_.inbox()->Post(
            [this, place, exception] {
              if (!exception.empty()) core_.server_context().barrier.Report(exception);
              threads_.erase(place);
            },
            Inbox::Sender::kFlit);
      });
  if (!thread.ok()) {
    threads_.erase(place);
    return thread.status();
  }
  *place = *std::move(thread);
  return absl::OkStatus();
}

}  // namespace flit::internal
