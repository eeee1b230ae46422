#include "flit/base/fast_clock.h"

#include <chrono>

namespace flit::internal {
namespace {

using std::chrono::steady_clock;

// NTP slews steady_clock by at most 500 ppm, which over this span is an eighth of a microsecond.
constexpr Duration kAnchorLifetime = std::chrono::microseconds(250);
// Over this long, the error of two readings is a few hundred ppm of the rate at worst.
constexpr Duration kBaseline = std::chrono::milliseconds(2);

const bool trustworthy = CycleCounterIsTrustworthy();

}  // namespace

Instant FastClock::Reanchor() {
  if (!trustworthy) return steady_clock::now();

  const uint64_t before = ReadCycleCounter();
  const Instant now = steady_clock::now();
  const uint64_t reading_ticks = ReadCycleCounter() - before;
  valid_ticks_ = 0;
  // A reading that was interrupted says little about when the counter was read.
  if (reading_ticks > CyclesInAboutAMicrosecond()) return now;

  anchor_ = now;
  anchor_ticks_ = before + reading_ticks / 2;
  const bool has_base = base_ticks_ != 0 && anchor_ticks_ > base_ticks_;
  if (!has_base || now - base_ >= kBaseline) {
    const double nanoseconds = static_cast<double>((now - base_).count());
    const double tick =
        has_base ? nanoseconds / static_cast<double>(anchor_ticks_ - base_ticks_) : 0;
    const auto measured = static_cast<uint64_t>(tick * (uint64_t{1} << kScaleBits));
    // A rate that jumps means a suspend or a migration. Trust none until the next measurement.
    const uint64_t change =
        measured > scaled_tick_ ? measured - scaled_tick_ : scaled_tick_ - measured;
    scaled_tick_ = scaled_tick_ == 0 || change < scaled_tick_ / 256 ? measured : 0;
    base_ = now;
    base_ticks_ = anchor_ticks_;
  }
  if (scaled_tick_ != 0) {
    valid_ticks_ = (static_cast<uint64_t>(kAnchorLifetime.count()) << kScaleBits) / scaled_tick_;
  }
  return now;
}

}  // namespace flit::internal
