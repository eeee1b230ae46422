#include "flit/rpc/erpc/nesting/nesting.h"

#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

constexpr int kUsualDepth = 64;
constexpr int kMostDepth = 1024;
// The innermost callback may be waiting for one that is held back.
constexpr flit::Duration kLongestHold = std::chrono::milliseconds(10);

}  // namespace

void Nesting::OnLoop() {
  if (std::exchange(deepest_loop_, depth_) == depth_) return;
  nesters_.insert(innermost_);
  last_change_ = flit::Instant::clock::now();
  if (depth_ == kMostDepth) Warn("the event loop is nested 1024 deep, and goes no deeper");
}

void Nesting::OnLoopLeft() {
  deepest_loop_ = depth_;
  is_unwinding_ = depth_ != 0;
  last_change_ = flit::Instant::clock::now();
}

bool Nesting::MayStartNested(Callback callback) {
  if ((depth_ < kUsualDepth && !is_unwinding_) || !nesters_.contains(callback)) return true;
  return depth_ < kMostDepth && flit::Instant::clock::now() - last_change_ >= kLongestHold;
}

}  // namespace erpc::internal
