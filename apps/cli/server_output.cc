#include "flit/apps/cli/server_output.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "flit/apps/cli/line_queue.h"
#include "flit/apps/support/errors.h"
#include "flit/base/thread.h"

namespace flit::apps {
namespace {

constexpr size_t kMostQueuedBytes = 1 << 20;
constexpr Duration kDrainPatience = std::chrono::seconds(1);

// They are never destroyed, since their threads may be stuck in a write when the process ends.
LineQueue* output_queue = nullptr;
LineQueue* error_queue = nullptr;

ssize_t AddToQueue(void* queue, const char* bytes, size_t size) {
  static_cast<LineQueue*>(queue)->Add({bytes, size});
  return static_cast<ssize_t>(size);
}

absl::Status Divert(FILE*& stream, LineQueue*& queue) {
  std::fflush(stream);
  queue = new LineQueue(fileno(stream), kMostQueuedBytes);
  FILE* const queued = fopencookie(queue, "w", {.write = AddToQueue});
  if (queued == nullptr) return SystemError("cannot queue the output");
  std::setvbuf(queued, nullptr, _IOLBF, BUFSIZ);

  absl::StatusOr<std::jthread> thread = internal::StartThread("flit-output", [queue] {
    while (true) queue->WriteNext();
  });
  if (!thread.ok()) return thread.status();
  thread->detach();
  stream = queued;  // The GNU C library allows this.
  return absl::OkStatus();
}

// The line before an abort names its cause, and must not be left in the queue.
void DrainAndAbort(int number) {
  error_queue->Drain(kDrainPatience);
  std::signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

absl::Status QueueOutput() {
  // These signals come from writing to a closed pipe, a file at its limit, or another job's
  // terminal.
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTTOU}) std::signal(number, SIG_IGN);
  absl::Status status = Divert(stdout, output_queue);
  if (status.ok()) status = Divert(stderr, error_queue);
  if (status.ok()) std::signal(SIGABRT, DrainAndAbort);
  return status;
}

absl::Status FinishStandardOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return SystemError("cannot write to standard output");
  if (output_queue == nullptr || output_queue->Drain(kDrainPatience)) return absl::OkStatus();
  return absl::UnavailableError("cannot write to standard output");
}

void FinishStandardError() {
  std::fflush(stderr);
  if (error_queue != nullptr) error_queue->Drain(kDrainPatience);
}

}  // namespace flit::apps
