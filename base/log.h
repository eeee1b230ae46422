// An endpoint's log. It passes on at most ten messages a second, and says how many it left out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "flit/base/die.h"
#include "flit/base/log_sink.h"
#include "flit/transport/time.h"

namespace flit::internal {

class Log {
 public:
  explicit Log(LogSink sink) : sink_(std::move(sink)) {}

  void Write(LogLevel level, std::string_view message, Instant now);

 private:
  // Returns false if the line was lost.
  bool Deliver(LogLevel level, const std::string& line);

  LogSink sink_;
  Instant second_ends_{};
  int written_ = 0;
  uint64_t suppressed_ = 0;
};

}  // namespace flit::internal
