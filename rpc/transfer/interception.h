// Takes one call or stream through an endpoint's interceptors.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "flit/base/exception_barrier.h"
#include "flit/rpc/context/interceptor.h"

namespace flit::internal {

class Interception {
 public:
  // Gives the first interceptor's refusal, if any. End must follow either way.
  absl::Status Begin(std::span<const Interceptor> interceptors, ExceptionBarrier& barrier,
                     Environment& clock) {
    if (!interceptors.empty()) began_ = clock.Now();
    for (const Interceptor& interceptor : interceptors) {
      std::optional<absl::Status> status;
      barrier.Run("an interceptor", [&] { status = interceptor(info); });
      if (!status) return absl::InternalError("an interceptor threw an exception");
      if (!status->ok()) return *status;
    }
    return absl::OkStatus();
  }

  bool awaits_end() const { return !info.end_hooks_.empty(); }
  void End(const absl::Status& outcome, ExceptionBarrier& barrier, Environment& clock) {
    if (!awaits_end()) return;
    const Duration elapsed = clock.Now() - began_;
    std::vector<CallInfo::EndHook> hooks = std::exchange(info.end_hooks_, {});
    for (; !hooks.empty(); hooks.pop_back()) {
      if (hooks.back())
        barrier.Run("an interceptor", [&] { hooks.back()(info, outcome, elapsed); });
    }
  }

  CallInfo info;

 private:
  Instant began_;
};

}  // namespace flit::internal
