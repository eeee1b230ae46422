// Metadata, rich errors, interceptors, parents and traces, on the simulated network.
#include <stdexcept>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "flit/rpc/context/tracing.h"
#include "flit/tests/rpc/streams/watched.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;
using ::testing::ElementsAre;

constexpr MethodId kMirror = 50;  // Echoes the body and the metadata.
constexpr MethodId kNest = 51;    // Calls kHold of its own endpoint, as its child.
constexpr char kSampleParent[] = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

class Contexts : public SimPair {
 protected:
  void SetUp() override { Reboot(); }

  void Reboot(const EndpointOptions& server = {}, const EndpointOptions& client = {}) {
    Boot(server, client);
    onward_ = server_->Connect("server:1");
    server_->Handle(kMirror, [](Request request) {
      for (const auto& [key, value] : Metadata(request.metadata()))
        request.AddReplyMetadata(key, value);
      Echo(std::move(request));
    });
    server_->Handle(kNest, [this](Request request) -> Task<> {
      absl::StatusOr<MsgBuf> reply = co_await onward_.CallAsync(kHold, {}, {.parent = request});
      nested_status_ = reply.status();
      reply.ok() ? std::move(request).Reply() : std::move(request).Fail(reply.status());
    });
  }

  void FailWith(MethodId method, const absl::Status& status) {
    server_->Handle(method, [status](Request request) { std::move(request).Fail(status); });
  }

  Session onward_;
  std::optional<absl::Status> nested_status_;
};

TEST_F(Contexts, MetadataGoesBothWaysBesideABodyOfAnySize) {
  const Metadata small = {{"Tenant", "blue"}, {"raw", std::string("\0\xFF\n", 3)}, {"tenant", ""}};
  const Metadata largest = {{"k", std::string(kMaxMetadataBytes - 5, 'v')}};
  for (const Metadata& metadata : {small, largest}) {
    for (const size_t size : {0, 10, 4000, 1'000'000}) {
      Metadata answer = {{"stale", ""}};
      const MsgBuf reply = Must(session_.CallBlocking(
          kMirror, Pattern(*client_, size, 3), {.metadata = metadata, .reply_metadata = &answer}));
      EXPECT_EQ(answer, metadata);
      EXPECT_EQ(reply.size(), size);
      EXPECT_TRUE(HasPattern(reply, 3));
    }
  }
  EXPECT_THAT(small.GetAll("TENANT"), ElementsAre("blue", ""));
}

TEST_F(Contexts, AReplyThatFitsTheCallersBufferArrivesInItDespiteMetadata) {
  for (const size_t size : {64, 65'536}) {
    MsgBuf buffer = client_->Allocate(size);
    const std::byte* const place = buffer.data();
    const MsgBuf reply =
        Must(session_.CallBlocking(kMirror, Pattern(*client_, size, 1),
                                   {.reply_buffer = std::move(buffer), .metadata = {{"a", "b"}}}));
    EXPECT_EQ(reply.data(), place);
    EXPECT_TRUE(reply.size() == size && HasPattern(reply, 1));
  }
}

TEST_F(Contexts, MetadataThatCannotBeSentIsRefusedWithItsCause) {
  const auto send = [&](Metadata metadata) {
    return session_.CallBlocking(kMirror, {}, {.metadata = std::move(metadata)}).status();
  };
  EXPECT_THAT(send({{"k", std::string(kMaxMetadataBytes - 4, 'v')}}),
              DidNotRun(StatusCode::kInvalidArgument, "16385 bytes is past the limit of 16384"));
  EXPECT_THAT(send({{"a b\x1b", ""}}), DidNotRun(StatusCode::kInvalidArgument, "\"a b\\x1b\""));
  EXPECT_THAT(send({{"", ""}}), DidNotRun(StatusCode::kInvalidArgument, "key"));
  server_->Handle(60, [](Request request) {
    request.AddReplyMetadata("k", std::string(70'000, 'v'));
    std::move(request).Reply();
  });
  EXPECT_THAT(session_.CallBlocking(60, {}).status(),
              MayHaveRunWith(StatusCode::kInternal, "past the limit of 16384"));
}

TEST_F(Contexts, AStatusKeepsItsPayloadsButNotAnotherCallsDidNotRun) {
  absl::Status rich = session_.CallBlocking(99, {}).status();
  ASSERT_FALSE(MayHaveRun(rich));
  rich.SetPayload("type.googleapis.com/google.rpc.RetryInfo",
                  absl::Cord(absl::string_view(std::string(9000, '\xFE'))));
  FailWith(60, rich);
  Lose(wire::FrameType::kReplyPiece);
  const absl::Status status = session_.CallBlocking(60, {}).status();
  EXPECT_THAT(status, MayHaveRunWith(StatusCode::kUnimplemented, "no method 99"));
  EXPECT_EQ(status.GetPayload("type.googleapis.com/google.rpc.RetryInfo"),
            std::string(9000, '\xFE'));

  rich.SetPayload("more", absl::Cord(absl::string_view(std::string(9000, 'x'))));
  FailWith(61, rich);
  EXPECT_THAT(
      session_.CallBlocking(61, {}).status(),
      MayHaveRunWith(StatusCode::kUnimplemented, "payloads of 18052 bytes are past the limit"));
}

TEST_F(Contexts, InterceptorsNestAroundCallsAndStreams) {
  std::vector<std::string> log;
  const auto noting = [&](const std::string& name) -> Interceptor {
    return [&log, name](CallInfo& call) {
      log.push_back(absl::StrCat(name, call.is_stream ? " stream " : " call ", call.method));
      call.metadata.Add("via", name);
      call.OnEnd([&log, name](CallInfo& ended, const absl::Status& outcome, Duration elapsed) {
        log.push_back(absl::StrCat(name, " ", absl::StatusCodeToString(outcome.code()), " ",
                                   elapsed / 1ms, " ms ", ended.reply_metadata.size()));
        ended.reply_metadata.Add("back", name);
      });
      return absl::OkStatus();
    };
  };
  Reboot({.interceptors = {.server = {noting("s1"), noting("s2")}}},
         {.interceptors = {.client = {noting("c")}}});
  Metadata answer;
  const Outcome call = Start(session_, kHold, {}, {.reply_metadata = &answer});
  network_.RunFor(3500us);
  EXPECT_THAT(held_.at(0).metadata().GetAll("via"), ElementsAre("c", "s1", "s2"));
  std::move(held_[0]).Fail(absl::NotFoundError(""));
  SIM_AWAIT(call.done());
  EXPECT_THAT(answer.GetAll("back"), ElementsAre("s2", "s1", "c"));
  EXPECT_THAT(std::exchange(log, {}),
              ElementsAre("c call 2", "s1 call 2", "s2 call 2", "s2 NOT_FOUND 3 ms 0",
                          "s1 NOT_FOUND 3 ms 1", "c NOT_FOUND 3 ms 2"));

  server_->HandleStream(70, EchoEach);
  const ClientStream stream = session_.OpenStream(70);
  network_.RunFor(5500us);
  stream.CloseWrites();
  EXPECT_EQ(stream.EndBlocking(), absl::OkStatus());
  EXPECT_THAT(stream.reply_metadata().GetAll("back"), ElementsAre("s2", "s1", "c"));
  Must(session_.CallBlocking(kHealthMethod, {}));
  EXPECT_THAT(log, ElementsAre("c stream 70", "s1 stream 70", "s2 stream 70", "s2 OK 5 ms 0",
                               "s1 OK 5 ms 1", "c OK 5 ms 2"));
}

TEST_F(Contexts, AnInterceptorThatRefusesOrThrowsKeepsTheHandlerFromRunning) {
  int outcomes = 0;
  const Interceptor count = [&](CallInfo& call) {
    call.OnEnd([&](CallInfo&, const absl::Status& outcome, Duration) {
      outcomes += outcome.ok() ? 0 : 1;
    });
    return absl::OkStatus();
  };
  const Interceptor guard = [](CallInfo& call) {
    if (call.metadata.Get("throw")) throw std::runtime_error("oops");
    return absl::PermissionDeniedError("no tenant");
  };
  for (const bool at_server : {true, false}) {
    const EndpointOptions guarded = {
        .interceptors = {.client = {count, guard}, .server = {count, guard}}};
    at_server ? Reboot(guarded, {}) : Reboot({}, guarded);
    server_->HandleStream(70, EchoEach);
    std::array<std::byte, 8> memory = {};
    EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.bulk = {Bulk::Writable(memory)}}).status(),
                DidNotRun(StatusCode::kPermissionDenied, "no tenant"));
    EXPECT_THAT(session_.OpenStream(70).EndBlocking(),
                DidNotRun(StatusCode::kPermissionDenied, "no tenant"));
    EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.metadata = {{"throw", ""}}}).status(),
                DidNotRun(StatusCode::kInternal, "exception"));
    EXPECT_EQ(server_->stats().handler_runs, 0);
    EXPECT_EQ(std::exchange(outcomes, 0), 3);
  }
}

TEST_F(Contexts, ANestedCallInheritsTheDeadlineAndTheTraceButNoOtherMetadata) {
  const Instant start = network_.Now();
  const Outcome call =
      Start(session_, kNest, {},
            {.timeout = 30s,
             .metadata = {{"traceparent", kSampleParent}, {"secret", "x"}, {"tracestate", "a=1"}}});
  SIM_AWAIT(held_.size() == 1);
  EXPECT_NEAR((held_[0].deadline() - start) / 1s, 30, 2);
  EXPECT_EQ(held_[0].metadata(), Metadata({{"traceparent", kSampleParent}, {"tracestate", "a=1"}}));
  std::move(held_[0]).Reply();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
}

TEST_F(Contexts, CancellingAParentCancelsItsCallsAndStreams) {
  const CallId call = session_.Call(kNest, {}, {});
  SIM_AWAIT(held_.size() == 1);
  session_.Cancel(call);
  network_.RunFor(1ms);
  EXPECT_TRUE(absl::IsCancelled(nested_status_.value()));
  EXPECT_TRUE(held_[0].cancelled());
  EXPECT_THAT(session_.CallBlocking(kEcho, {}, {.parent = held_[0]}).status(),
              DidNotRun(StatusCode::kCancelled, "parent"));

  std::vector<ServerStream> served;
  server_->HandleStream(70, [&](ServerStream stream) { served.push_back(std::move(stream)); });
  const ClientStream outer = session_.OpenStream(70);
  SIM_AWAIT(served.size() == 1);
  const ClientStream inner = onward_.OpenStream(70, {.parent = served[0]});
  const Outcome inner_call = Start(onward_, kHold, {}, {.parent = served[0]});
  SIM_AWAIT(served.size() == 2);
  outer.Cancel();
  network_.RunFor(1ms);
  EXPECT_THAT(inner.status(), MayHaveRunWith(StatusCode::kCancelled, "parent"));
  EXPECT_TRUE(absl::IsCancelled(served[1].status()));
  EXPECT_TRUE(absl::IsCancelled(inner_call.status()));
}

TEST_F(Contexts, AnsweringAParentLeavesItsCallsRunning) {
  const Outcome outer = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == 1);
  const Parent parent = held_[0];
  std::move(held_[0]).Reply();
  SIM_AWAIT(outer.done());
  network_.RunFor(1s);
  EXPECT_EQ(onward_.CallBlocking(kEcho, {}, {.parent = parent}).status(), absl::OkStatus());
}

TEST_F(Contexts, SpansOfNestedCallsFormOneTrace) {
  std::vector<Span> spans;
  const auto traced = [&](double ratio) {
    const Interceptor tracing = Tracing(
        {.on_span = [&](const Span& span) { spans.push_back(span); }, .sample_ratio = ratio});
    return EndpointOptions{.interceptors = {.client = {tracing}, .server = {tracing}}};
  };
  const auto run = [&](Metadata metadata) {
    spans.clear();
    held_.clear();
    const Outcome call = Start(session_, kNest, {}, {.metadata = std::move(metadata)});
    network_.RunFor(2500us);
    std::move(held_.at(0)).Fail(absl::NotFoundError(""));
    SIM_AWAIT(call.done());
  };
  Reboot(traced(0), traced(1));
  run({{"traceparent", "nonsense"}, {"tracestate", "a=1"}});
  // From the innermost.
  ASSERT_EQ(spans.size(), 4);
  for (size_t i = 0; i < spans.size(); ++i) {
    EXPECT_EQ(spans[i].context.trace_id, spans[3].context.trace_id);
    EXPECT_EQ(spans[i].parent_span_id,
              i == 3 ? TraceParent().span_id : spans[i + 1].context.span_id);
    EXPECT_EQ(spans[i].is_server, i % 2 == 0);
    EXPECT_EQ(spans[i].name, i < 2 ? "method 2" : "method 51");
    EXPECT_EQ(spans[i].trace_state, "");
    EXPECT_EQ(spans[i].duration / 1ms, 2);
    EXPECT_TRUE(absl::IsNotFound(spans[i].status));
  }
  run({{"traceparent", kSampleParent}, {"tracestate", "a=1"}});
  EXPECT_EQ(spans.at(0).context.trace_id, TraceParent::Parse(kSampleParent)->trace_id);
  EXPECT_EQ(spans.at(0).trace_state, "a=1");
  run({{"traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"}});
  EXPECT_EQ(spans.size(), 0);
  Reboot(traced(0), traced(0));
  run({});
  EXPECT_EQ(spans.size(), 0);
}

TEST(TraceParent, FollowsTheStandard) {
  const std::string valid = kSampleParent;
  EXPECT_EQ(TraceParent::Parse(valid).value().ToString(), valid);
  EXPECT_EQ(TraceParent::Parse("cc" + valid.substr(2) + "-more").value().ToString(), valid);
  const auto with = [&](size_t at, const std::string& text) {
    return std::string(valid).replace(at, text.size(), text);
  };
  for (const std::string& invalid : {valid + "-more", valid.substr(1), with(0, "ff"), with(3, "0A"),
                                     with(35, "_"), with(54, "g"), with(3, std::string(32, '0')),
                                     with(36, std::string(16, '0')), with(0, "cc") + "x"}) {
    EXPECT_FALSE(TraceParent::Parse(invalid)) << invalid;
  }
}

}  // namespace
}  // namespace flit::testing
