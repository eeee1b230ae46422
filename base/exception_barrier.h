// Stops and logs exceptions from the application's code, since a poll cannot be unwound.
#pragma once

#include <string>

#include "flit/base/environment.h"
#include "flit/base/fork.h"
#include "flit/base/log.h"

namespace flit::internal {

// Inside a catch block: "<who> threw an exception: <its what()>".
[[gnu::cold]] std::string DescribeException(const char* who);

class ExceptionBarrier {
 public:
  ExceptionBarrier(Log& log, Environment& clock) : log_(log), clock_(clock) {}

  // `who` names the code in the log, as in "a handler".
  template <typename Code>
  [[gnu::always_inline]] void Run(const char* who, Code&& code) {
    try {
      code();
    } catch (...) {
      OnException(who);
    }
    fork_.DieIfInherited();
  }

  // For an exception that another thread has caught and described.
  void Report(const std::string& description) {
    log_.Write(LogLevel::kError, description, clock_.Now());
  }

 private:
  [[gnu::cold]] void OnException(const char* who);

  Log& log_;
  Environment& clock_;
  ForkWatch fork_;
};

}  // namespace flit::internal
