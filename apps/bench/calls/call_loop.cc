#include "flit/apps/bench/calls/call_loop.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/arrivals.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/apps/bench/workload/plain_bytes.h"

namespace flit::bench {
namespace {

constexpr int kPollsPerClockReading = 64;
// Shorter than an endpoint's spin, so that it never sleeps.
constexpr Duration kLongestSpin = std::chrono::microseconds(20);
constexpr Duration kLongestSleep = std::chrono::microseconds(500);
constexpr Duration kWatchInterval = std::chrono::milliseconds(50);
// Timeouts are counted and the run goes on, unless nothing succeeds for this long.
constexpr Duration kLongestStall = std::chrono::seconds(1);
// Timing every small call would slow the loop. This is prime, so that the sampled calls do not
// always have the same place in a packet.
constexpr uint64_t kCallsPerSample = 17;
// A handshake with keys takes the server so long that the last of many would give up on it.
constexpr uint64_t kMostConnecting = 1024;
constexpr uint64_t kLargestSampledSize = 16 << 10;

uint64_t CallsPerSample(const Workload& workload, uint64_t sessions) {
  uint64_t calls = workload.size <= kLargestSampledSize ? kCallsPerSample : 1;
  // The two must have no common factor, or some sessions would never be timed.
  while (std::gcd(calls, sessions) != 1) calls += 2;
  return calls;
}

MethodId MethodFor(const Workload& workload) {
  if (workload.bulk && workload.traffic == Traffic::kRequest) {
    return workload.verify ? kCheckedBulkSink : kBulkSink;
  }
  if (workload.bulk) return workload.verify ? kFilledBulkSource : kBulkSource;
  switch (workload.traffic) {
    case Traffic::kRequest:
      return workload.verify ? kCheckedSink : kSink;
    case Traffic::kResponse:
      return workload.verify ? kFilledSource : kSource;
    case Traffic::kEcho:
      break;
  }
  return kEcho;
}

}  // namespace

CallLoop::CallLoop(Endpoint endpoint, const std::vector<std::string>& servers,
                   const Workload& workload, bool shares_cpu, Watch watch)
    : workload_(workload),
      servers_(servers),
      shares_cpu_(shares_cpu),
      method_(MethodFor(workload)),
      calls_per_sample_(CallsPerSample(workload, workload.sessions * servers.size())),
      watch_(std::move(watch)),
      endpoint_(std::move(endpoint)) {
  if (workload.bulk) {
    exposed_ = endpoint_.Allocate(workload.size);
    FillPayload(exposed_, /*call=*/UINT64_MAX);
  } else if (workload.traffic != Traffic::kResponse && !workload.verify) {
    MsgBuf payload = endpoint_.Allocate(workload.size);
    // Filled, because untouched pages would all map to one page of zeros, which is always cached.
    FillPayload(payload, /*call=*/0);
    payload_ = std::move(payload).Share();
  }
  ConnectUpTo(kMostConnecting);
}

void CallLoop::ConnectUpTo(uint64_t count) {
  while (sessions_.size() < std::min(count, workload_.sessions * servers_.size()))
    sessions_.push_back(endpoint_.Connect(servers_[sessions_.size() % servers_.size()]));
}

void CallLoop::AwaitSessions(Duration max_wait) {
  const Instant until = Instant::clock::now() + max_wait;
  for (size_t next = 0; next < sessions_.size();) {
    if (sessions_[next].state() != SessionState::kConnecting) {
      ConnectUpTo(++next + kMostConnecting);
    } else if (PollBriefly() >= until || abandoned_) {
      return ConnectUpTo(UINT64_MAX);
    }
  }
}

Tally CallLoop::Run(Duration length, uint64_t most_calls, apps::Histogram* latencies) {
  if (halted_) return {};
  if (workload_.window == 1) {
    back_to_back_latencies_ = latencies;
  } else if (latencies != nullptr) {
    latencies_ = latencies;
    next_timed_ = started_;
  }
  start_limit_ = started_ + std::min(most_calls, UINT64_MAX - started_);
  const Instant start = BeginStretch();
  while (started_ < start_limit_ && in_flight() < workload_.window) StartCall();
  while (in_flight() != 0 && !abandoned_) {
    if (PollBriefly() - start >= length) start_limit_ = started_;
  }
  return EndStretch(start);
}

Tally CallLoop::Offer(Duration length, apps::Histogram& latencies) {
  if (halted_) return {};
  latencies_ = &latencies;
  start_limit_ = 0;
  Arrivals arrivals(workload_.offered_per_s, workload_.evenly, std::random_device()());
  const Instant start = BeginStretch();
  const auto is_next_ready = [&] {
    return arrivals.due() < length && in_flight() < workload_.window;
  };
  for (Duration time = {}; !halted_; time = Instant::clock::now() - start) {
    if (time >= length && (arrivals.due() >= length || time - length >= length)) break;
    for (; is_next_ready() && arrivals.due() <= time; arrivals.Advance()) {
      StartTimedCall(start + arrivals.due());
    }
    if (!endpoint_.Poll() && shares_cpu_) {
      const Duration until_due = start + arrivals.due() - Instant::clock::now();
      endpoint_.RunOnce(is_next_ready() ? std::min(until_due, kLongestSleep) : kLongestSleep);
    }
    WatchIfDue(start + time);
  }
  const Instant offered_until = Instant::clock::now();
  tally_.unsent = arrivals.CountBefore(std::min(length, offered_until - start));
  while (in_flight() != 0 && !abandoned_) PollBriefly();
  last_finish_ = std::max(last_finish_, offered_until);
  return EndStretch(start);
}

Instant CallLoop::BeginStretch() {
  tally_ = {};
  stats_at_start_ = endpoint_.stats();
  return last_finish_ = Instant::clock::now();
}

Tally CallLoop::EndStretch(Instant start) {
  tally_.elapsed = (abandoned_ ? Instant::clock::now() : last_finish_) - start;
  back_to_back_latencies_ = latencies_ = nullptr;
  next_timed_ = UINT64_MAX;
  const EndpointStats stats = endpoint_.stats();
  tally_.retransmits = stats.retransmits - stats_at_start_.retransmits;
  tally_.packets_sent = stats.packets_sent - stats_at_start_.packets_sent;
  tally_.packets_received = stats.packets_received - stats_at_start_.packets_received;
  return tally_;
}

Instant CallLoop::PollBriefly() {
  for (int i = 0; i < kPollsPerClockReading; ++i) {
    endpoint_.RunOnce(shares_cpu_ ? kLongestSleep : kLongestSpin);
  }
  const Instant now = Instant::clock::now();
  WatchIfDue(now);
  return now;
}

void CallLoop::WatchIfDue(Instant now) {
  if (now < next_watch_) return;
  next_watch_ = now + kWatchInterval;
  if (const absl::Status status = watch_(started_); !status.ok()) {
    first_error_.Update(status);
    abandoned_ = true;
    Halt();
  }
}

void CallLoop::StartCall() {
  if (started_ == next_timed_) [[unlikely]] {
    next_timed_ += calls_per_sample_;
    return StartTimedCall(Instant::clock::now());
  }
  const uint64_t call = started_++;
  Send(call, [this, call](absl::StatusOr<MsgBuf>&& reply) { OnReply(call, reply); });
}

void CallLoop::StartTimedCall(Instant began) {
  const uint64_t call = started_++;
  Send(call, [this, call, began](absl::StatusOr<MsgBuf>&& reply) {
    if (reply.ok() && !abandoned_) latencies_->Record(Instant::clock::now() - began);
    OnReply(call, reply);
  });
}

template <typename Done>
void CallLoop::Send(uint64_t call, Done done) {
  Session& session = sessions_[next_session_];
  if (++next_session_ == sessions_.size()) next_session_ = 0;
  if (workload_.bulk) [[unlikely]] {
    const bool sends = workload_.traffic == Traffic::kRequest;
    if (sends && workload_.verify) FillPayload(exposed_, call);
    session.Call(method_, endpoint_.Copy(BytesOf(SourceRequest{workload_.size, call})),
                 {.bulk = {sends ? Bulk::Readable(exposed_) : Bulk::Writable(exposed_)}}, done);
  } else if (workload_.traffic == Traffic::kResponse) {
    session.Call(method_, endpoint_.Copy(BytesOf(SourceRequest{workload_.size, call})),
                 {.reply_buffer = std::move(spare_reply_)}, done);
  } else {
    session.Call(method_, MakePayload(call), done);
  }
}

Message CallLoop::MakePayload(uint64_t call) {
  if (workload_.verify) {
    MsgBuf payload = endpoint_.Allocate(workload_.size, kUninitialized);
    FillPayload(payload, call);
    return payload;
  }
  if (workload_.size <= kLargestCopiedPayload) return endpoint_.Copy(payload_);
  return payload_;
}

void CallLoop::OnReply(uint64_t call, absl::StatusOr<MsgBuf>& reply) {
  if (abandoned_) return;
  ++finished_;
  if (back_to_back_latencies_ != nullptr) {
    const Instant began = std::exchange(last_finish_, Instant::clock::now());
    if (reply.ok()) back_to_back_latencies_->Record(last_finish_ - began);
  }
  if (reply.ok()) [[likely]] {
    ++tally_.completed;
    if (!IsIntact(call, *reply)) ++tally_.corrupt;
    if (workload_.traffic == Traffic::kResponse) spare_reply_ = std::move(*reply);
  } else {
    OnFailure(call, reply.status());
  }
  if (started_ < start_limit_) {
    StartCall();
  } else if (in_flight() == 0) {
    last_finish_ = Instant::clock::now();
  }
}

void CallLoop::OnFailure(uint64_t call, const absl::Status& status) {
  ++tally_.failed;
  const Session& session = sessions_[call % sessions_.size()];
  if (first_error_.ok()) {
    first_error_ = {status.code(),
                    absl::StrCat("a call to ", session.address(), " failed: ",
                                 absl::StatusCodeToString(status.code()), ": ", status.message())};
  }
  const Instant now = Instant::clock::now();
  const uint64_t completed = finished_ - ++failures_;
  if (std::exchange(stalled_at_, completed) != completed) stalled_since_ = now;
  if (!absl::IsDeadlineExceeded(status) || session.state() != SessionState::kConnected ||
      now - stalled_since_ >= kLongestStall) {
    Halt();
  }
}

bool CallLoop::IsIntact(uint64_t call, const MsgBuf& reply) const {
  if (workload_.traffic != Traffic::kRequest) {
    const MsgBuf& payload = workload_.bulk ? exposed_ : reply;
    return payload.size() == workload_.size && (!workload_.verify || IsPayloadOf(payload, call));
  }
  if (!workload_.verify) return reply.empty();
  const std::optional<SinkReceipt> receipt = FromBytes<SinkReceipt>(reply);
  return receipt && receipt->size == workload_.size && receipt->matches_key != 0 &&
         IsPayloadOf(BytesOf(receipt->key).first(std::min(workload_.size, kPayloadKeyBytes)), call);
}

void CallLoop::Halt() {
  halted_ = true;
  start_limit_ = started_;
}

}  // namespace flit::bench
