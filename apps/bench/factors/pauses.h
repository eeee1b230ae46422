// Imitates a busy host by pausing a thread.
#pragma once

#include <ctime>
#include <memory>

#include "absl/status/statusor.h"

namespace flit::bench {

// While it lives, stops the thread that made it for 1 ms in every 10, at whatever instruction that
// has reached, as a busy host's scheduler would.
class Pauses {
 public:
  static absl::StatusOr<std::unique_ptr<Pauses>> Start();

  Pauses(const Pauses&) = delete;
  Pauses& operator=(const Pauses&) = delete;
  ~Pauses() { timer_delete(timer_); }

 private:
  explicit Pauses(timer_t timer) : timer_(timer) {}

  timer_t timer_;
};

}  // namespace flit::bench
