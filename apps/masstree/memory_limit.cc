#include "flit/apps/masstree/memory_limit.h"

#include <malloc.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/masstree/tree/usage.h"

namespace flit::masstree {
namespace {

constexpr uint64_t kBytesBetweenMeasurements = 1 << 20;
// What must remain of the allowance, for calls and scans: an eighth, within these bounds.
constexpr uint64_t kLeastReserve = 16 << 20;
constexpr uint64_t kMostReserve = uint64_t{4} << 30;

}  // namespace

bool MemoryLimit::HasRoomFor(size_t bytes) {
  const auto fits = [&] {
    return Usage::bytes() + bytes <= limit_.load(std::memory_order_relaxed);
  };
  if (Usage::ever_taken() < next_measurement_.load(std::memory_order_relaxed)) {
    if (fits()) return true;
    // If the limit was lowered earlier, it may be able to rise again.
    if (limit_ == configured_) return false;
  }
  Measure();
  return fits();
}

void MemoryLimit::Measure() {
  const std::lock_guard lock(mutex_);
  next_measurement_ = Usage::ever_taken() + kBytesBetweenMeasurements;
  const uint64_t reserve = std::clamp(allowance_.bytes() / 8, kLeastReserve, kMostReserve);
  uint64_t remaining = allowance_.Remaining();
  if (remaining < std::min(reserve, least_remaining_)) {
    malloc_trim(0);
    remaining = allowance_.Remaining();
  }
  if (remaining >= reserve) {
    limit_ = configured_;
    least_remaining_ = UINT64_MAX;
  } else if (remaining < least_remaining_) {
    // Deletes seldom shrink the process, but what they free can be used again. So the limit falls
    // only when the process has grown.
    least_remaining_ = remaining;
    const uint64_t used = Usage::bytes();
    limit_ = std::min(limit_.load(), used - std::min(used, reserve - remaining));
  }
}

absl::Status MemoryLimit::Refusal() const {
  const uint64_t limit = limit_;
  return absl::ResourceExhaustedError(absl::StrCat(
      "the store is full: it takes ", Usage::bytes(), " bytes, and its limit is ", limit,
      limit == configured_
          ? "; delete keys, or serve with a higher --memory-limit"
          : ", since the server is near the end of the memory that it may use; delete keys"));
}

}  // namespace flit::masstree
