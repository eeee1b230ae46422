// Makes a workload's calls, on its sessions in turn, and checks the replies.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/apps/bench/workload/tally.h"
#include "flit/apps/bench/workload/workload.h"
#include "flit/apps/harness/histogram.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {

class CallLoop {
 public:
  // Called every few dozen milliseconds with the calls started so far. An error halts the loop.
  using Watch = std::function<absl::Status(uint64_t started)>;

  // With `shares_cpu`, the endpoint should have no spin, so that it sleeps while idle.
  CallLoop(Endpoint endpoint, const std::vector<std::string>& servers, const Workload& workload,
           bool shares_cpu, Watch watch);
  CallLoop(const CallLoop&) = delete;
  CallLoop& operator=(const CallLoop&) = delete;

  // Call first. Opens the sessions, and polls until none is connecting or `max_wait` has passed.
  void AwaitSessions(Duration max_wait);

  // A closed loop, in which each completion starts the next call. Starts at least one, until
  // `length` has passed or `most_calls` are started, and waits for them all. `latencies` may be
  // null. With many small calls in flight, it gets a sample.
  Tally Run(Duration length, uint64_t most_calls, apps::Histogram* latencies);

  // An open loop. Each call that falls due within `length` is timed from then, though it may have
  // to wait for room in the window. Those still waiting after twice that long are left unsent.
  Tally Offer(Duration length, apps::Histogram& latencies);

  // Whether the loop has stopped early: the server is gone or refuses calls, or the watch failed.
  bool halted() const { return halted_; }
  // The first failure of a call, or error of the watch.
  const absl::Status& first_error() const { return first_error_; }
  uint64_t started() const { return started_; }
  uint64_t packet_bytes() const { return sessions_.front().stats().packet_bytes; }
  const std::vector<Session>& sessions() const { return sessions_; }
  Session& session() { return sessions_.front(); }
  Endpoint& endpoint() { return endpoint_; }

 private:
  void ConnectUpTo(uint64_t count);
  // A stretch is one call of Run or Offer. BeginStretch returns the current time.
  Instant BeginStretch();
  Tally EndStretch(Instant start);
  uint64_t in_flight() const { return started_ - finished_; }
  // Polls a few times, and returns the time.
  Instant PollBriefly();
  // Sets `abandoned_` if the watch fails.
  void WatchIfDue(Instant now);
  void StartCall();
  void StartTimedCall(Instant began);
  template <typename Done>
  void Send(uint64_t call, Done done);
  Message MakePayload(uint64_t call);
  void OnReply(uint64_t call, absl::StatusOr<MsgBuf>& reply);
  void OnFailure(uint64_t call, const absl::Status& status);
  bool IsIntact(uint64_t call, const MsgBuf& reply) const;
  void Halt();

  const Workload workload_;
  const std::vector<std::string> servers_;
  const bool shares_cpu_;
  const MethodId method_;
  const uint64_t calls_per_sample_;
  Watch watch_;
  Instant next_watch_;

  uint64_t started_ = 0;
  uint64_t finished_ = 0;
  uint64_t start_limit_ = 0;  // Calls are started until `started_` reaches this.
  size_t next_session_ = 0;
  Tally tally_;
  EndpointStats stats_at_start_;
  // With a window of one, a single clock reading ends one call's time and begins the next's.
  apps::Histogram* back_to_back_latencies_ = nullptr;
  apps::Histogram* latencies_ = nullptr;
  uint64_t next_timed_ = UINT64_MAX;
  Instant last_finish_;

  absl::Status first_error_;
  uint64_t failures_ = 0;
  // When a call first failed with `stalled_at_` calls completed.
  uint64_t stalled_at_ = UINT64_MAX;
  Instant stalled_since_;
  bool halted_ = false;
  bool abandoned_ = false;  // The loop does not wait for calls in flight.

  SharedBuf payload_;
  MsgBuf spare_reply_;
  MsgBuf exposed_;
  // Declared after the other state, because its destructor runs the callbacks of abandoned calls.
  Endpoint endpoint_;
  std::vector<Session> sessions_;
};

}  // namespace flit::bench
