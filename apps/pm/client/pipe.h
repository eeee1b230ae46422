// The interface through which a Region sends its operations, whatever path they take.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/apps/pm/protocol/operation.h"
#include "flit/apps/pm/region.h"

namespace flit::pm::internal {

// Carries checked operations to a handle on one server or on several. They take effect in order,
// except that a write may overtake a drain. The first failure fails all that follow. A pipe is held
// by shared_ptr, and operations that are under way keep it alive.
class Pipe {
 public:
  // The bytes are what the last operation gives, if it gives any.
  using Completion = Function<void(absl::StatusOr<MsgBuf>)>;

  virtual ~Pipe() = default;

  // Copies the operation and its data, and sends them by the next poll if there is room. One that
  // gives something must be followed at once by Commit. Does nothing after a failure.
  virtual void Push(const Operation& operation) = 0;

  // `done`, which may be empty, runs once all that was pushed has been done, or with the failure:
  // exactly once, from a poll, and after those of earlier commits. It may use the pipe.
  virtual void Commit(Completion done) = 0;

  // Fails, with `why`, whatever is unfinished or comes later, and lets go of the handle. `done`,
  // which may be empty, runs from a poll when the server has answered, or has had its chance.
  virtual void Close(const absl::Status& why, Function<void()> done) = 0;

  // The first failure.
  virtual const absl::Status& status() const = 0;
  // Data that was pushed and is still held.
  virtual uint64_t queued_bytes() const = 0;
  virtual void AddStatsTo(RegionStats& stats) const = 0;
};

// Shared by the callbacks that close several pipes. It runs `done` when the last of them has gone.
class WhenAllHaveClosed {
 public:
  explicit WhenAllHaveClosed(Function<void()> done) : done_(std::move(done)) {}
  ~WhenAllHaveClosed() {
    if (done_) done_();
  }

 private:
  Function<void()> done_;
};

}  // namespace flit::pm::internal
