#include "flit/apps/bench/api/callers.h"

#include <string>
#include <vector>

#include "apps/bench/api/echo.flit.h"

namespace flit::bench::api {
namespace {

constexpr int kPollsPerClockReading = 64;
// Shorter than an endpoint's spin, so that it never sleeps unless it shares its CPU.
constexpr Duration kLongestWait = std::chrono::microseconds(20);

// Each lane makes one call after another. All styles copy the payload into each request, and check
// the size of each reply.
class Lanes {
 public:
  Lanes(Session& session, ReplicaSet& set, size_t size)
      : session_(session), set_(set), client_(session), payload_(size, 'x') {
    message_.set_data(payload_);
  }

  void Open(Style style) {
    ++open_;
    switch (style) {
      case Style::kRaw:
        return CallRaw(session_);
      case Style::kReplicaSet:
        return CallRaw(set_);
      case Style::kTyped:
        return CallTyped();
      case Style::kCoroutine:
        return coroutines_.push_back(CallInLoop());
    }
  }
  void Close() { closing_ = true; }

  bool any_open() const { return open_ != 0; }
  uint64_t completed() const { return completed_; }
  const absl::Status& failure() const { return failure_; }

 private:
  template <typename Link>
  void CallRaw(Link& link) {
    link.Call(kRawEcho, link.Copy(payload_), [this, &link](absl::StatusOr<MsgBuf>&& reply) {
      if (GoesOnAfter(reply)) CallRaw(link);
    });
  }

  void CallTyped() {
    client_.Echo(message_, [this](absl::StatusOr<Payload>&& reply) {
      if (GoesOnAfter(reply)) CallTyped();
    });
  }

  Task<> CallInLoop() {
    while (true) {
      const absl::StatusOr<MsgBuf> reply =
          co_await session_.CallAsync(kRawEcho, session_.Copy(payload_));
      if (!GoesOnAfter(reply)) break;
    }
  }

  static size_t SizeOf(const MsgBuf& reply) { return reply.size(); }
  static size_t SizeOf(const Payload& reply) { return reply.data().size(); }

  template <typename Reply>
  [[gnu::always_inline]] bool GoesOnAfter(const absl::StatusOr<Reply>& reply) {
    if (reply.ok() && SizeOf(*reply) == payload_.size()) [[likely]] {
      ++completed_;
    } else {
      Fail(reply.status());
    }
    if (closing_) --open_;
    return !closing_;
  }

  [[gnu::cold]] void Fail(const absl::Status& status) {
    failure_.Update(status.ok() ? absl::DataLossError("a reply has the wrong size") : status);
    Close();
  }

  Session& session_;
  ReplicaSet& set_;
  const Mirror::Client<Session> client_;
  const std::string payload_;
  Payload message_;
  std::vector<Task<>> coroutines_;
  uint64_t open_ = 0;
  uint64_t completed_ = 0;
  bool closing_ = false;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<Slice> RunSlice(Style style, Endpoint& endpoint, Session& session, ReplicaSet& set,
                               const Load& load, Duration length) {
  Lanes lanes(session, set, load.size);
  const Instant start = Instant::clock::now();
  for (uint64_t i = 0; i < load.window; ++i) lanes.Open(style);
  while (lanes.any_open()) {
    for (int i = 0; i < kPollsPerClockReading && lanes.any_open(); ++i) {
      endpoint.RunOnce(kLongestWait);
    }
    if (Instant::clock::now() - start >= length) lanes.Close();
  }
  const std::chrono::duration<double> elapsed = Instant::clock::now() - start;
  if (!lanes.failure().ok()) return lanes.failure();
  return Slice{lanes.completed(), static_cast<double>(lanes.completed()) / elapsed.count()};
}

}  // namespace flit::bench::api
