#include "flit/rpc/protocol/log.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {

void Log::Write(LogLevel level, std::string_view message, Instant now) {
  if (!sink_ && level == LogLevel::kInfo) return;
  if (now >= second_ends_) {
    second_ends_ = now + std::chrono::seconds(1);
    written_ = 0;
  }
  if (written_ == 10) {
    ++suppressed_;
    return;
  }
  ++written_;
  std::string line(message);
  if (suppressed_ != 0) {
    absl::StrAppend(&line, " (", std::exchange(suppressed_, 0), " earlier messages left out)");
  }
  if (sink_) {
    sink_(level, line);
  } else {
    PrintLine(line);
  }
}

}  // namespace flit::internal
