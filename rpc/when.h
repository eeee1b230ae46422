// WhenAll and WhenFirst: waiting for a range of PendingCalls or Tasks.
#pragma once

#include <coroutine>
#include <cstddef>
#include <iterator>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/task.h"

// The results stay in the range, which must not change meanwhile. A Task has failed if its result
// is an absl::Status or absl::StatusOr that is not OK. A Task's exception goes on to the waiter.
namespace flit {

namespace internal {

inline absl::Status StatusOfResult(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOfResult(const absl::StatusOr<T>& result) {
  return result.status();
}

template <typename Awaited>
absl::Status StatusOf(Awaited& awaited) {
  if constexpr (requires { StatusOfResult(awaited.result()); }) {
    return StatusOfResult(awaited.result());
  } else {
    if (awaited) awaited.result();  // Throws what the task threw.
    return absl::OkStatus();
  }
}

// Drops one call's "did not run" mark, since the others may have run.
inline absl::Status OfSeveral(const absl::Status& one) { return {one.code(), one.message()}; }

// Resumes when one more of the range is done.
template <typename Iterator>
class NextDone : public std::suspend_always {
 public:
  NextDone(Iterator begin, Iterator end) : begin_(begin), end_(end) {}
  NextDone(const NextDone&) = delete;
  NextDone& operator=(const NextDone&) = delete;
  ~NextDone() {
    for (Iterator each = begin_; each != end_; ++each) {
      if (!each->done()) Awaiting::SlotOf(*each).Take();
    }
  }

  void await_suspend(std::coroutine_handle<> waiter) {
    for (Iterator each = begin_; each != end_; ++each) {
      if (!each->done()) Awaiting::SlotOf(*each).Set(waiter);
    }
  }

 private:
  Iterator begin_;
  Iterator end_;
};

}  // namespace internal

// Waits until all are done. Gives OK, or the failure that is first in the range.
template <typename Range>
Task<absl::Status> WhenAll(Range& range) {
  absl::Status status;
  for (auto each = std::begin(range); each != std::end(range); ++each) {
    if (!each->done()) {
      internal::NextDone next(each, std::next(each));
      co_await next;
    }
    status.Update(internal::StatusOf(*each));
  }
  co_return internal::OfSeveral(status);
}

// Waits until `count` have succeeded, and gives OK; or until too many have failed for that, and
// gives the failure that is first in the range. The rest go on until they are destroyed.
template <typename Range>
Task<absl::Status> WhenFirst(size_t count, Range& range) {
  while (true) {
    size_t succeeded = 0, unfinished = 0;
    absl::Status failure;
    for (auto& each : range) {
      if (!each.done()) {
        ++unfinished;
      } else if (const absl::Status status = internal::StatusOf(each); status.ok()) {
        ++succeeded;
      } else {
        failure.Update(status);
      }
    }
    if (succeeded >= count) co_return absl::OkStatus();
    if (succeeded + unfinished < count) {
      if (!failure.ok()) co_return internal::OfSeveral(failure);
      co_return absl::InvalidArgumentError("cannot wait for " + std::to_string(count) + " of " +
                                           std::to_string(succeeded + unfinished));
    }
    internal::NextDone next(std::begin(range), std::end(range));
    co_await next;
  }
}

}  // namespace flit
