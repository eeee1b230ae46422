#include "flit/rpc/link/path_mtu.h"

#include <algorithm>
#include <array>
#include <utility>

#include "flit/rpc/wire/wire.h"
#include "flit/transport/full_run.h"

namespace flit::internal {
namespace {

// Common link MTUs, less the 48 bytes of IPv6 and UDP headers or the 28 of IPv4 and UDP.
constexpr std::array<uint32_t, 10> kCommonSizes = {16'336, 8972, 8848, 4048, 2000,
                                                   1472,   1452, 1402, 1352, 1232};
constexpr int kAttempts = 3;
// Random loss must almost never make a working size, or offload, look broken.
constexpr int kAttemptsAtSizeInUse = 10;
constexpr int kAttemptsAtRun = 6;
// This doubles each time that the size passes, up to 16 times as many.
constexpr int kLossesBeforeTest = 8;
constexpr int kMostDoublings = 4;
constexpr uint32_t kLargestProbeInRun = 8972;
constexpr Duration kBetweenRunTests = std::chrono::seconds(1);
constexpr Duration kFirstSearchAfterLoss = std::chrono::milliseconds(5);
constexpr int kMostLossySearches = 10;
// Full runs can be lost too, as to a filter on the sending host. After so many losses between two
// tests of offload, packets get a size of which none can be made.
constexpr int kMostFullRunLosses = 32;
constexpr Duration kSearchInterval = std::chrono::seconds(30);

}  // namespace

PathMtu::PathMtu(uint32_t ceiling, uint32_t tag_bytes)
    : base_(std::min(ceiling, wire::kBasePacket)),
      ceiling_(ceiling),
      tag_bytes_(tag_bytes),
      proven_(base_),
      room_(base_ - tag_bytes) {}

void PathMtu::BeginSearch(uint32_t first_hop_limit) {
  begun_ = true;
  ceiling_ = std::clamp(first_hop_limit, base_, ceiling_);
  search_again_at_ = {};
}

void PathMtu::OnProbeResolved(Instant now) {
  in_flight_ = false;
  std::exchange(in_run_, false) ? OnRunResolved(now) : OnSizeResolved();
  ChooseSize();
  if (candidate_ != 0) return;
  if (std::exchange(run_test_due_, false)) {
    in_run_ = true;
    Try(std::min(proven_, kLargestProbeInRun));
  } else if ((begun_ && proven_ < ceiling_) || drops_runs_) {
    search_again_at_ = std::min(search_again_at_, now + NextSearchDelay());
  }
}

void PathMtu::ChooseSize() {
  const bool fills_runs = drops_runs_ && full_run_losses_ < kMostFullRunLosses;
  room_ = (fills_runs ? std::max(SizeForFullRuns(proven_), base_) : proven_) - tag_bytes_;
}

// Where other packets were lost too, the probes may have failed by chance.
Duration PathMtu::NextSearchDelay() {
  if (!std::exchange(lost_others_, false) || drops_runs_ || lossy_searches_ == kMostLossySearches)
    return kSearchInterval;
  return kFirstSearchAfterLoss * (1 << lossy_searches_++);
}

void PathMtu::OnSizeResolved() {
  const bool in_use = candidate_ == proven_;
  if (echoed_) {
    if (in_use) tests_passed_ = std::min(tests_passed_ + 1, kMostDoublings);
    proven_ = candidate_;
    return Try(0);
  }
  if (++failures_ < (in_use ? kAttemptsAtSizeInUse : kAttempts)) return;
  if (in_use) proven_ = base_;
  tests_passed_ = 0;
  const auto* next = std::ranges::find_if(kCommonSizes, [&](auto s) { return s < candidate_; });
  Try(next != kCommonSizes.end() && *next > proven_ ? *next : 0);
}

void PathMtu::OnRunResolved(Instant now) {
  if (!echoed_ && ++run_failures_ < kAttemptsAtRun) {
    run_test_due_ = true;
    return Try(proven_);
  }
  drops_runs_ = !echoed_;
  if (!drops_runs_ || full_run_losses_ < kMostFullRunLosses) full_run_losses_ = 0;
  run_failures_ = 0;
  next_run_test_ = now + kBetweenRunTests;
  Try(0);
}

void PathMtu::OnLoss(Instant now) {
  if (drops_runs_ && full_run_losses_ < kMostFullRunLosses &&
      ++full_run_losses_ == kMostFullRunLosses)
    ChooseSize();
  lost_others_ |= candidate_ != 0;
  if (candidate_ != 0 || ++losses_ < kLossesBeforeTest << tests_passed_) return;
  run_test_due_ = !drops_runs_ && now >= next_run_test_;
  Try(proven_ > base_ || run_test_due_ ? proven_ : 0);
}

void PathMtu::Search() {
  if (candidate_ != 0) return;
  search_again_at_ = kNever;
  run_test_due_ = drops_runs_;
  if (proven_ < ceiling_ || run_test_due_) Try(begun_ ? ceiling_ : proven_);
}

void PathMtu::Try(uint32_t candidate) {
  candidate_ = candidate;
  failures_ = losses_ = 0;
}

}  // namespace flit::internal
