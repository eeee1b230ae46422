#include "flit/apps/bench/check/steps.h"

#include <algorithm>

namespace flit::bench {
namespace {

using Kind = Checker::Kind;
using std::chrono::milliseconds;

constexpr size_t kLargest = 8 << 20;
constexpr size_t kLargestUnderLoad = 256 << 10;
// A lost wake-up shows as a call that waits for a timer, and the nearest of those is this far off.
constexpr Duration kSlowWaking = milliseconds(200);

Kind AnyKind(Checker& checker) { return static_cast<Kind>(checker.Random(5)); }

bool GoesOn(const Checker& checker, Instant until) {
  return checker.status().ok() && Instant::clock::now() < until;
}

void EverySize(Checker& checker, Instant, apps::Report& report) {
  checker.Start(Kind::kBothWays, kLargestUnderLoad, 1);
  checker.Finish();
  const uint64_t packet = checker.session().stats().packet_bytes;
  report.Set("packet_bytes", packet);
  // This crosses the limits of inline data, of lending, and of one and two packets.
  const size_t last = 2 * std::min<size_t>(packet, 9000) + 256;
  for (size_t size = 0; size <= last; ++size) checker.Start(Kind::kBothWays, size, 8);
  report.Set("every_size_up_to", last);
}

void AroundPowersOfTwo(Checker& checker, Kind request, Kind reply) {
  for (size_t power = 2; power <= kLargest; power *= 2) {
    for (const size_t size : {power - 1, std::min(power + 1, kLargest)}) {
      checker.Start(request, size, 2);
      checker.Start(reply, size, 2);
    }
  }
}

void Large(Checker& checker, Instant, apps::Report&) {
  AroundPowersOfTwo(checker, Kind::kRequest, Kind::kReply);
}

void BulkTransfers(Checker& checker, Instant, apps::Report&) {
  AroundPowersOfTwo(checker, Kind::kBulkRequest, Kind::kBulkReply);
}

// Buffers are used again at once, so one that a driver gave back too early is sent with wrong
// bytes.
void Mixed(Checker& checker, Instant until, apps::Report&) {
  do {
    checker.Start(AnyKind(checker), checker.RandomSize(kLargestUnderLoad), 32);
  } while (GoesOn(checker, until));
}

void Cancellation(Checker& checker, Instant until, apps::Report& report) {
  checker.Start(Kind::kBothWays, 0, 1);
  do {
    const int polls = static_cast<int>(checker.RandomSize(256)) - 1;
    checker.Start(AnyKind(checker), checker.RandomSize(kLargest / 4), 4, polls);
    checker.Start(Kind::kBothWays, checker.RandomSize(16 << 10), 4);
  } while (GoesOn(checker, until));
  checker.Finish();
  report.Set("cancelled", checker.cancelled_calls());
}

void Waking(Checker& checker, Instant, apps::Report& report) {
  checker.Start(Kind::kBothWays, 0, 1);
  checker.Finish();
  std::vector<Duration> times;
  for (const int pause : {1, 2, 5, 10, 20, 50, 100, 200, 300, 1100}) {
    checker.Idle(milliseconds(pause));
    const Instant start = Instant::clock::now();
    checker.Start(Kind::kBothWays, 32, 1);
    checker.Finish();
    times.push_back(Instant::clock::now() - start);
  }
  std::ranges::sort(times);
  const auto microseconds = [](Duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  report.Set("median_us", microseconds(times[times.size() / 2]));
  report.Set("slowest_us", microseconds(times.back()));
  // A busy host may delay a few.
  if (times[times.size() / 2] > kSlowWaking)
    checker.Fail(absl::InternalError("a sleeping end is not woken by the packets for it"));
}

constexpr CheckStep kSteps[] = {
    {"sizes", EverySize},
    {"large", Large},
    {"bulk", BulkTransfers},
    {"load", Mixed},
    {"loss", Mixed, /*loss=*/0.02},
    {"cancellation", Cancellation},
    {"waking", Waking, /*loss=*/0, /*sleeps=*/true},
};

}  // namespace

std::span<const CheckStep> CheckSteps() { return kSteps; }

}  // namespace flit::bench
