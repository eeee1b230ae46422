// A steady_clock that costs only a reading of the processor's cycle counter.
#pragma once

#include <cstdint>

#include "flit/base/processor.h"
#include "flit/transport/time.h"

namespace flit::internal {

// It never goes backwards, and stays within about a microsecond of steady_clock, which it consults
// several times a millisecond. It learns the counter's rate from those readings, so it needs no
// pause at start-up. Where the counter cannot be trusted, it is steady_clock. Not thread-safe.
class FastClock {
 public:
  Instant Now() {
    // A counter that stepped back wraps to a huge value, and so takes the slow path too.
    const uint64_t elapsed = ReadCycleCounter() - anchor_ticks_;
    if (elapsed >= valid_ticks_) [[unlikely]] {
      return Advance(Reanchor());
    }
    return Advance(anchor_ + Duration((elapsed * scaled_tick_) >> kScaleBits));
  }

 private:
  static constexpr int kScaleBits = 32;

  Instant Advance(Instant reading) {
    if (reading > latest_) latest_ = reading;
    return latest_;
  }

  Instant Reanchor();

  // The line along which time is extrapolated, and how far it may be followed.
  Instant anchor_;
  uint64_t anchor_ticks_ = 0;
  uint64_t scaled_tick_ = 0;  // Nanoseconds per tick, shifted left by kScaleBits.
  uint64_t valid_ticks_ = 0;

  // The earlier reading against which the rate is measured.
  Instant base_;
  uint64_t base_ticks_ = 0;

  Instant latest_;
};

}  // namespace flit::internal
