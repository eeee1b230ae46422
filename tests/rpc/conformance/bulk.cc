// Bulk handles, which behave the same on every transport.

#include <cstring>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/scattered.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;

constexpr MethodId kHold = 2;
constexpr size_t kSize = (1 << 20) + 13;

// Keeps the latest request of kHold, so that a test can play the handler.
class Held {
 public:
  explicit Held(Endpoint& server) : server_(server) {
    server.Handle(kHold, [request = request_](Request arrived) { *request = std::move(arrived); });
  }
  ~Held() { *request_ = {}; }

  explicit operator bool() const { return static_cast<bool>(*request_); }
  Request* operator->() const { return request_.get(); }
  void Reply() const { std::move(*request_).Reply(); }

  Outcome Pull(const BulkHandle& handle, uint64_t offset, size_t length) const {
    Outcome outcome;
    handle.Pull(offset, server_.Allocate(length), outcome.Callback());
    return outcome;
  }

  Outcome Push(const BulkHandle& handle, uint64_t offset, std::span<const std::byte> bytes) const {
    Outcome outcome;
    handle.Push(offset, server_.Copy(bytes),
                [done = outcome.Callback()](absl::Status status) mutable {
                  status.ok() ? done(MsgBuf()) : done(status);
                });
    return outcome;
  }

 private:
  Endpoint& server_;
  std::shared_ptr<Request> request_ = std::make_shared<Request>();
};

bool Same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
}

TEST_P(Conformance, HandlerPullsAnyPartOfMemoryWithGaps) {
  const std::vector<std::byte> contents = PatternOf(kSize, 1);
  Scattered memory(kSize, {300'000, 1, 700, 700, 700, 4096, 65'536});
  memory.Set(contents);
  const Held held(*server_);
  const Outcome call = Start(session_, kHold, {client_->Copy("pre"), client_->Copy("fix").Share()},
                             {.bulk = {memory.As(BulkAccess::kRead)}});
  AWAIT(bool(held));
  EXPECT_EQ(held->text(), "prefix");
  EXPECT_EQ(held->ShareBody().text(), "prefix");
  const BulkHandle handle = held->bulk();
  EXPECT_EQ(handle.size(), kSize);
  EXPECT_TRUE(handle.readable() && !handle.writable());
  EXPECT_EQ(client_->stats().bulk_bytes, 0U) << "nothing moves until the handler asks";

  const std::vector<std::pair<size_t, size_t>> parts = {
      {0, kSize}, {299'990, 6000}, {kSize - 1, 1}, {kSize, 0}, {7, 100'000}};
  std::vector<Outcome> pulls;
  for (const auto& [offset, length] : parts) pulls.push_back(held.Pull(handle, offset, length));
  AWAIT(AllDone(pulls));
  size_t total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    ASSERT_EQ(pulls[i].status(), absl::OkStatus());
    EXPECT_TRUE(
        Same(pulls[i].reply(), std::span(contents).subspan(parts[i].first, parts[i].second)));
    total += parts[i].second;
  }
  held.Reply();
  AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_EQ(client_->stats().bulk_bytes, total);
  EXPECT_EQ(server_->stats().bulk_bytes, total);
}

TEST_P(Conformance, ReplyWaitsForMorePushesThanTheWindowOfOrders) {
  const std::vector<std::byte> contents = PatternOf(kSize, 2);
  Scattered memory(kSize, {200'000, 3, 5000, 40'000});
  const Held held(*server_);
  const Outcome call = Start(session_, kHold, {}, {.bulk = {memory.As(BulkAccess::kWrite)}});
  AWAIT(bool(held));
  const SharedBuf all = server_->Copy(contents).Share();
  constexpr size_t kHalf = kSize / 2;
  held->bulk().Push(0, {server_->Copy(all.Slice(0, 3000)), all.Slice(3000, kHalf - 3000)});
  for (size_t at = kHalf; at < kSize; at += 7000) held->bulk().Push(at, all.Slice(at, 7000));
  held.Reply();
  AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(Same(memory.Get(), contents));
  EXPECT_TRUE(memory.GapsAreIntact());
}

TEST_P(Conformance, SmallDataRidesInTheCall) {
  const std::vector<std::byte> contents = PatternOf(4096, 3);
  Scattered memory(contents.size(), {1000});
  memory.Set(contents);
  const Held held(*server_);
  const Outcome call = Start(session_, kHold, {}, {.bulk = {memory.As(BulkAccess::kRead)}});
  AWAIT(bool(held));
  const Outcome pull = held.Pull(held->bulk(), 96, 4000);
  server_->Poll();  // The client does not run.
  ASSERT_EQ(pull.status(), absl::OkStatus());
  EXPECT_TRUE(Same(pull.reply(), std::span(contents).subspan(96)));
  held.Reply();
  AWAIT(call.done());
}

TEST_P(Conformance, BadHandlesFailTheirOperationAndTouchNothing) {
  Scattered source(20'000, {6000});
  Scattered sink(20'000, {6000});
  const std::vector<std::byte> bytes(8000);
  const CallOptions options = {.bulk = {source.As(BulkAccess::kRead), sink.As(BulkAccess::kWrite)}};
  const Held held(*server_);
  const Outcome earlier = Start(session_, kHold, {}, {.bulk = options.bulk});
  AWAIT(bool(held));
  const BulkHandle expired = held->bulk(1);
  held.Reply();
  AWAIT(earlier.done());

  const Outcome call = Start(session_, kHold, {}, {.bulk = options.bulk});
  AWAIT(bool(held));
  EXPECT_EQ(held->bulk_count(), 2U);
  EXPECT_FALSE(held->bulk(2));
  const std::vector<std::pair<Outcome, StatusCode>> tries = {
      {held.Push(expired, 0, bytes), StatusCode::kFailedPrecondition},
      {held.Push(BulkHandle(), 0, bytes), StatusCode::kInvalidArgument},
      {held.Push(held->bulk(2), 0, bytes), StatusCode::kInvalidArgument},
      {held.Push(held->bulk(0), 0, bytes), StatusCode::kPermissionDenied},
      {held.Pull(held->bulk(1), 0, 8000), StatusCode::kPermissionDenied},
      {held.Push(held->bulk(1), 12'001, bytes), StatusCode::kOutOfRange},
      {held.Push(held->bulk(1), UINT64_MAX - 100, bytes), StatusCode::kOutOfRange},
      {held.Pull(held->bulk(0), 20'001, 0), StatusCode::kOutOfRange}};
  for (const auto& attempt : tries) {
    AWAIT(attempt.first.done());
    EXPECT_EQ(attempt.first.status().code(), attempt.second) << attempt.first.status();
  }
  EXPECT_EQ(held->bulk().PullBlocking(0, {}).status().code(), StatusCode::kFailedPrecondition);
  held.Reply();
  AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(source.IsBlank() && sink.IsBlank());
  EXPECT_EQ(client_->stats().bulk_bytes, 0U);
}

TEST_P(Conformance, PushThatNobodyChecksFailsItsCall) {
  Scattered memory(100, {100});
  server_->Handle(kHold, [](Request request) {
    request.bulk().Push(99, request.Copy("two"));
    std::move(request).Reply();
  });
  const Outcome call = Start(session_, kHold, {}, {.bulk = {memory.As(BulkAccess::kWrite)}});
  const Outcome without = Start(session_, kHold, {});
  AWAIT(call.done() && without.done());
  EXPECT_THAT(call.status(), MayHaveRunWith(StatusCode::kOutOfRange, "go past the 100 bytes"));
  EXPECT_THAT(without.status(),
              MayHaveRunWith(StatusCode::kInvalidArgument, "no such bulk handle"));
}

TEST_P(Conformance, FailureThatIsReportedAfterTheReplyReplacesIt) {
  Scattered memory(100, {100});
  server_->Handle(kHold, [](Request request) {
    const BulkHandle handle = request.bulk();
    MsgBuf bytes = request.Copy("two");
    handle.Push(0, {}, [request = std::move(request)](const absl::Status&) mutable {
      std::move(request).Reply();
    });
    handle.Push(99, std::move(bytes), [](const absl::Status&) {});
  });
  const Outcome call = Start(session_, kHold, {}, {.bulk = {memory.As(BulkAccess::kWrite)}});
  AWAIT(call.done());
  EXPECT_EQ(call.status().code(), StatusCode::kOutOfRange);
}

TEST_P(Conformance, InvalidBulksFailTheCallBeforeItIsSent) {
  const iovec null = {nullptr, 1};
  const Outcome bad =
      Start(session_, kEcho, {}, {.bulk = {{std::span(&null, 1), BulkAccess::kRead}}});
  const Outcome many =
      Start(session_, kEcho, {}, {.bulk = std::vector(kMaxBulks + 1, Bulk::Readable({}))});
  AWAIT(bad.done() && many.done());
  EXPECT_THAT(bad.status(), DidNotRun(StatusCode::kInvalidArgument, "segment 0 is null"));
  EXPECT_THAT(many.status(), DidNotRun(StatusCode::kInvalidArgument, "at most 16"));
}

TEST_P(Conformance, NothingTouchesTheMemoryOfACallThatWasCancelledInMidTransfer) {
  constexpr size_t kLarge = 6 << 20;
  const std::vector<std::byte> contents = PatternOf(kLarge, 4);
  const Held held(*server_);
  for (const BulkAccess access : {BulkAccess::kWrite, BulkAccess::kRead}) {
    Scattered memory(kLarge, {1 << 20});
    memory.Set(contents);
    const uint64_t before = client_->stats().bulk_bytes;
    bool done = false;
    const CallId id = session_.Call(kHold, {}, {.bulk = {memory.As(access)}},
                                    [&](const absl::StatusOr<MsgBuf>& reply) {
                                      EXPECT_TRUE(absl::IsCancelled(reply.status()));
                                      memory.Blank();
                                      done = true;
                                    });
    AWAIT(bool(held));
    const Outcome transfer = access == BulkAccess::kWrite ? held.Push(held->bulk(), 0, contents)
                                                          : held.Pull(held->bulk(), 0, kLarge);
    AWAIT(client_->stats().bulk_bytes > before);
    ASSERT_TRUE(session_.Cancel(id));
    AWAIT(done && transfer.done());
    EXPECT_EQ(transfer.status().code(), StatusCode::kCancelled);
    const Outcome late = held.Pull(held->bulk(), 0, 0);
    // Another large call has to work, and gives stragglers the time to land.
    const Outcome next = Start(session_, kEcho, Pattern(*client_, 200'000, 5));
    AWAIT(next.done() && late.done());
    ASSERT_EQ(next.status(), absl::OkStatus());
    EXPECT_TRUE(HasPattern(next.reply(), 5));
    EXPECT_FALSE(late.status().ok());
    EXPECT_TRUE(memory.IsBlank());
    held.Reply();
  }
}

TEST_P(Conformance, HandleOutlivesItsEndpoint) {
  Scattered memory(kSize, {kSize});
  std::optional<Held> held(*server_);
  const Outcome call = Start(session_, kHold, {}, {.bulk = {memory.As(BulkAccess::kRead)}});
  AWAIT(bool(*held));
  const BulkHandle handle = (*held)->bulk();
  const Outcome pull = held->Pull(handle, 0, kSize);
  server_->Poll();
  server_.reset();
  EXPECT_EQ(pull.status().code(), StatusCode::kCancelled);
  EXPECT_EQ(handle.PullAsync(0, {}).result().status().code(), StatusCode::kCancelled);
  client_.reset();
  EXPECT_FALSE(call.status().ok());
}

Task<> Invert(Request request) {
  const BulkHandle handle = request.bulk();
  absl::StatusOr<MsgBuf> bytes = co_await handle.PullAsync(0, request.Allocate(handle.size()));
  if (!bytes.ok()) co_return std::move(request).Fail(bytes.status());
  for (std::byte& byte : *bytes) byte = ~byte;
  const absl::Status status = co_await handle.PushAsync(0, *std::move(bytes));
  status.ok() ? std::move(request).Reply() : std::move(request).Fail(status);
}

TEST_P(Conformance, CoroutinesAndWorkersChangeMemoryInPlaceUnderLoss) {
  Restart({}, [](EndpointOptions& options) { options.inject_loss = 0.02; });
  server_->Handle(kHold, Invert);
  const bool has_threads = rig_->HasThreads();
  if (has_threads) {
    server_->Handle(kHold + 1, kOnWorker, [](Request request) {
      MsgBuf bytes = Must(request.bulk().PullBlocking(0, request.Allocate(request.bulk().size())));
      for (std::byte& byte : bytes) byte = ~byte;
      EXPECT_EQ(request.bulk().PushBlocking(0, std::move(bytes)), absl::OkStatus());
      std::move(request).Reply();
    });
  }
  Scattered memory(300'000, {100, 90'000});
  memory.Set(PatternOf(300'000, 6));
  const Bulk bulk = memory.As(BulkAccess::kReadWrite);
  for (const bool again : {false, true}) {
    PendingCall call = session_.CallWithBulk(kHold + (again && has_threads), {}, {&bulk, 1});
    AWAIT(call.done());
    EXPECT_EQ(call.result().status(), absl::OkStatus());
    EXPECT_EQ(HasPattern(memory.Get(), 6), again);
  }
}

}  // namespace
}  // namespace flit::testing
