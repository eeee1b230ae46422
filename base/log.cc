#include "flit/base/log.h"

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
  if (suppressed_ != 0) absl::StrAppend(&line, " (", suppressed_, " earlier messages left out)");
  suppressed_ = Deliver(level, line) ? 0 : suppressed_ + 1;
}

bool Log::Deliver(LogLevel level, const std::string& line) {
  if (!sink_) return PrintLine(line);
  try {
    sink_(level, line);
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace flit::internal
