#include "flit/apps/pm/cli/line_appender.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

constexpr uint64_t kMostWaitingRecords = 4096;
constexpr uint64_t kMostWaitingBytes = 8 << 20;

absl::Status AtLine(uint64_t number, const absl::Status& status) {
  return status.ok() ? status : apps::WithContext(absl::StrCat("line ", number), status);
}

class LineAppender {
 public:
  LineAppender(Endpoint& endpoint, Log& log) : endpoint_(endpoint), log_(log) {}

  absl::Status Run() {
    for (AppendWhatIsRead(); WantsInput() || finished_ < started_; AppendWhatIsRead()) {
      if (WantsInput() && HasRoom()) {
        if (AwaitInputOrEndpoint()) refusal_ = AtLine(started_ + 1, input_.Fill());
        endpoint_.Poll();
      } else {
        endpoint_.RunOnce();
      }
      failure_.Update(apps::Emit(positions_));
      positions_.clear();
    }
    return failure_.ok() ? refusal_ : failure_;
  }

 private:
  bool WantsInput() const { return failure_.ok() && refusal_.ok() && !input_.exhausted(); }
  bool HasRoom() const {
    return started_ - finished_ < kMostWaitingRecords && waiting_bytes_ < kMostWaitingBytes;
  }

  void AppendWhatIsRead() {
    while (WantsInput() && HasRoom()) {
      const std::optional<std::string_view> line = input_.Next();
      if (!line) return;
      // Stop here. The log would refuse only this record, and a shorter one after it would leave a
      // gap.
      refusal_ = AtLine(started_ + 1, log_.CheckRoom(line->size()));
      if (!refusal_.ok()) return;
      ++started_;
      waiting_bytes_ += line->size();
      log_.Append(*line, [this, bytes = line->size()](absl::StatusOr<uint64_t> position) {
        waiting_bytes_ -= bytes;
        failure_.Update(AtLine(++finished_, position.status()));
        if (failure_.ok()) absl::StrAppend(&positions_, *position, "\n");
      });
    }
  }

  // Returns whether stdin is ready.
  bool AwaitInputOrEndpoint() {
    pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {endpoint_.descriptor(), POLLIN, 0}};
    const Instant deadline = endpoint_.NextDeadline();
    const Instant now = endpoint_.Now();
    const Duration wait = std::clamp(deadline, now, now + std::chrono::seconds(1)) - now;
    const timespec timeout = {wait / std::chrono::seconds(1),
                              (wait % std::chrono::seconds(1)).count()};
    return ppoll(sources, 2, &timeout, nullptr) > 0 && sources[0].revents != 0;
  }

  Endpoint& endpoint_;
  Log& log_;
  apps::LineReader input_{STDIN_FILENO, Log::kMaxRecordBytes};
  uint64_t started_ = 0;
  uint64_t finished_ = 0;
  uint64_t waiting_bytes_ = 0;
  std::string positions_;  // Lines to print after this poll.
  absl::Status refusal_;   // Why a line was not appended. Earlier lines still finish.
  absl::Status failure_;
};

}  // namespace

absl::Status AppendLines(Endpoint& endpoint, Log& log) { return LineAppender(endpoint, log).Run(); }

}  // namespace flit::pm::cli
