#include "flit/rpc/protocol/log.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

void PrintLine(std::string_view text) {
  std::fprintf(stderr, "flit: %.*s\n", static_cast<int>(text.size()), text.data());
}

}  // namespace

void Die(std::string_view cause) {
  PrintLine(cause);
  std::abort();
}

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
