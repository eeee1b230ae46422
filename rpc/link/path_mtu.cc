#include "flit/rpc/link/path_mtu.h"

#include <algorithm>
#include <array>

#include "flit/rpc/wire/wire.h"

namespace flit::internal {
namespace {

// Common link MTUs, less the 48 bytes of IPv6 and UDP headers or the 28 of IPv4 and UDP.
constexpr std::array<uint32_t, 10> kCommonSizes = {16'336, 8972, 8848, 4048, 2000,
                                                   1472,   1452, 1402, 1352, 1232};
constexpr int kAttempts = 3;
constexpr int kLossesBeforeTest = 8;
constexpr Duration kSearchInterval = std::chrono::seconds(30);

}  // namespace

PathMtu::PathMtu(uint32_t ceiling, uint32_t tag_bytes)
    : base_(std::min(ceiling, wire::kBasePacket)),
      ceiling_(ceiling),
      tag_bytes_(tag_bytes),
      room_(base_ - tag_bytes) {}

void PathMtu::BeginSearch(uint32_t first_hop_limit) {
  begun_ = true;
  ceiling_ = std::clamp(first_hop_limit, base_, ceiling_);
  Search();
}

void PathMtu::OnProbeResolved(Instant now) {
  in_flight_ = false;
  if (echoed_) {
    room_ = candidate_ - tag_bytes_;
    Try(0);
  } else if (++failures_ < kAttempts) {
    return;
  } else {
    if (candidate_ == size()) room_ = base_ - tag_bytes_;
    const auto* next = std::ranges::find_if(kCommonSizes, [&](auto s) { return s < candidate_; });
    Try(next != kCommonSizes.end() && *next > size() ? *next : 0);
  }
  if (candidate_ == 0 && size() < ceiling_) {
    search_again_at_ = std::min(search_again_at_, now + kSearchInterval);
  }
}

void PathMtu::OnLoss() {
  if (candidate_ == 0 && size() > base_ && ++losses_ >= kLossesBeforeTest) Try(size());
}

void PathMtu::Search() {
  if (candidate_ != 0) return;
  search_again_at_ = kNever;
  if (size() < ceiling_) Try(ceiling_);
}

void PathMtu::Try(uint32_t candidate) {
  candidate_ = candidate;
  failures_ = losses_ = 0;
}

}  // namespace flit::internal
