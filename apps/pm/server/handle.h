// The server's side of an open handle.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string_view>

#include "flit/apps/pm/protocol/rdma_port.h"
#include "flit/apps/pm/server/grants.h"
#include "flit/apps/pm/server/rate_limit.h"
#include "flit/apps/pm/server/store.h"

namespace flit::pm::internal {

// Runs one client's batches by number, whatever order they arrive in, and stops for good at the
// first error. Writes continue while a drain waits for its sync, which lets several drains share
// one sync.
class Handle : public std::enable_shared_from_this<Handle> {
 public:
  struct Setup {
    Endpoint& endpoint;
    Store& store;
    ServiceStats& stats;
    Rights rights;
    bool of_replica = false;
    std::shared_ptr<RateLimit> limit;  // May be null.
    std::unique_ptr<Target> target;    // May be null.
  };

  explicit Handle(Setup setup) : setup_(std::move(setup)) {}

  void Accept(uint64_t sequence, Request request);

  // Ends RDMA access, and fails every batch that has not run to its end.
  void Stop(const absl::Status& why);

  const Rights& rights() const { return setup_.rights; }
  const absl::Status& status() const { return status_; }
  bool has_connection() const { return setup_.target != nullptr; }
  // Whether it has had no batch since this was last asked.
  bool TakeIdleness() { return !std::exchange(used_, false); }

 private:
  // A batch that has run, and waits for a sync.
  struct Unanswered {
    Request request;
    MsgBuf reply;
    uint64_t syncs = 0;
  };

  void Run();
  void Begin(Request request);
  bool MustWait(const Operation& operation);
  absl::Status Check(const Operation& operation) const;
  absl::Status Apply(const Operation& operation);
  absl::Status Drain(FlushType type);
  absl::Status Restamp(const Operation& operation);
  void Scan(const Operation& operation);
  absl::Status FinishScan(const Operation& operation, uint64_t digest);
  void Resume(const absl::Status& status);
  void Finish();
  void OnSync(const absl::Status& status);
  void WatchEarlyBatches();

  Setup setup_;
  absl::Status status_;
  bool used_ = true;

  uint64_t next_sequence_ = 0;
  std::map<uint64_t, Request> early_;
  bool watching_ = false;

  Request current_;
  std::string_view rest_;  // Its operations that have yet to run.
  uint64_t cost_ = 0;      // The cost of those that have run.
  MsgBuf reply_;
  bool running_ = false;
  bool paused_ = false;  // For a scan, a stamp or the rate limit.
  bool booked_ = false;  // The next operation has been counted against the rate limit.
  uint32_t running_sum_ = 0;

  uint64_t syncs_asked_ = 0;
  uint64_t syncs_done_ = 0;
  std::deque<Unanswered> unanswered_;
};

}  // namespace flit::pm::internal
