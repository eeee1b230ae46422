#include "flit/rpc/erpc/complaints.h"

#include <chrono>
#include <stdexcept>
#include <string>

#include "flit/base/die.h"

namespace erpc::internal {

void Throw(std::string_view message) { throw std::runtime_error("erpc: " + std::string(message)); }

void ThrowIfError(const absl::Status& status, std::string_view context) {
  if (!status.ok()) Throw(std::string(context) + ": " + std::string(status.message()));
}

void Warn(std::string_view message) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLinesPerSecond = 10;
  thread_local Clock::time_point second_ends;
  thread_local int lines = 0;
  if (const Clock::time_point now = Clock::now(); now >= second_ends) {
    second_ends = now + std::chrono::seconds(1);
    lines = 0;
  }
  if (lines == kLinesPerSecond) return;
  const char* const last = ++lines == kLinesPerSecond ? " (no more warnings this second)" : "";
  flit::internal::PrintLine(std::string(message) + last, "erpc: ");
}

int Refuse(int error, std::string_view message) {
  Warn(message);
  return -error;
}

}  // namespace erpc::internal
