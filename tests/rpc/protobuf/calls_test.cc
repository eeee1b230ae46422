// Tests typed calls in each form of client and handler.

#include <future>
#include <optional>
#include <string>
#include <thread>

#include "flit/rpc/server.h"
#include "tests/rpc/protobuf/loopback.h"
#include "tests/rpc/protobuf/store.flit.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using shop::v1::Item;
using shop::v1::Kinds;
using shop::v1::Store;
using shop::v1::Strict;

constexpr MethodId kEchoId = MethodIdOf("shop.v1.Store.Echo");
constexpr MethodId kCheckId = MethodIdOf("shop.v1.Store.Check");
constexpr std::string_view kStrictWithoutId("\x0A\x00", 2);

Item Named(const std::string& name) {
  Item item;
  item.set_name(name);
  return item;
}

// Echo is blocking, and Other and Check are not there.
struct BlockingStore : Store::Service {
  absl::Status EchoBlocking(const CallContext& context, const Item& request,
                            Item& response) override {
    ++runs;
    thread = std::this_thread::get_id();
    deadline = context.deadline();
    peer = context.peer().address;
    if (!request.data().empty()) response.set_data(request.data() + request.data());
    if (request.name() == "missing") return absl::NotFoundError("no such item");
    response.set_name(request.name() == "garble" ? "\xFF" : request.name());
    return absl::OkStatus();
  }

  int runs = 0;
  std::thread::id thread;
  Instant deadline;
  std::string peer;
};

struct HoldingStore : Store::Service {
  void Echo(Item&& request, Responder<Item> responder) override {
    item = std::move(request);
    held = std::move(responder);
  }

  Item item;
  Responder<Item> held;
};

// Other waits for a call to Echo.
struct RelayingStore : BlockingStore {
  Task<absl::StatusOr<Item>> OtherAsync(const CallContext& context, const Item& request) override {
    absl::StatusOr<Item> reply =
        co_await Store::Client(*next).EchoAsync(request, {.deadline = context.deadline()});
    if (reply.ok()) reply->set_name(reply->name() + "+" + request.name());
    co_return reply;
  }

  Session* next = nullptr;
};

template <typename Service>
struct Served : Loopback {
  explicit Served(const Store::Placement& placement = {}) {
    EXPECT_EQ(service.Register(endpoint, placement), absl::OkStatus());
  }
  ~Served() { const Endpoint goes_before_service = std::move(endpoint); }

  absl::Status CallRaw(MethodId method, std::string_view bytes) {
    return session.CallBlocking(method, session.Copy(bytes)).status();
  }

  Service service;
  Store::Client<Session> client{session};
};

template <typename Response>
auto StoreIn(std::optional<absl::StatusOr<Response>>& outcome) {
  return [&outcome](absl::StatusOr<Response> reply) { outcome = std::move(reply); };
}

TEST(Clients, CallInEachForm) {
  Served<BlockingStore> loop;
  EXPECT_EQ(Must(loop.client.EchoBlocking(Named("a"))).name(), "a");
  EXPECT_EQ(Must(loop.endpoint.RunUntilDone(loop.client.EchoAsync(Named("b")))).name(), "b");
  std::optional<absl::StatusOr<Item>> outcome;
  loop.client.Echo(Named("c"), StoreIn(outcome));
  loop.RunUntil([&] { return outcome.has_value(); });
  EXPECT_EQ(Must(*outcome).name(), "c");

  loop.client.Echo(Named("d"), Function<void(absl::StatusOr<Item>)>());
  loop.RunUntil([&] { return loop.service.runs == 4; });
  EXPECT_EQ(Must(loop.client.EchoBlocking({})).name(), "");
}

TEST(Clients, PassTheirLimitsOnInEachForm) {
  Served<BlockingStore> loop;
  const CallLimits past = {.deadline = loop.endpoint.Now()};
  const auto expired = DidNotRun(StatusCode::kDeadlineExceeded, "");
  EXPECT_THAT(loop.client.EchoBlocking({}, past).status(), expired);
  EXPECT_THAT(loop.endpoint.RunUntilDone(loop.client.EchoAsync({}, past)).status(), expired);
  std::optional<absl::StatusOr<Item>> outcome;
  loop.client.Echo({}, past, StoreIn(outcome));
  loop.RunUntil([&] { return outcome.has_value(); });
  EXPECT_THAT(outcome->status(), expired);
}

TEST(Clients, WorkOverAChannel) {
  BlockingStore service;
  const Server server =
      Must(Server::Start({.endpoint = PatientOptions()}, [&](Endpoint& endpoint, int) {
        EXPECT_EQ(service.Register(endpoint), absl::OkStatus());
      }));
  std::promise<absl::StatusOr<Item>> echoed;
  std::promise<absl::Status> refused;
  const Channel channel = Must(Channel::Create(server.address(), PatientOptions()));
  const Store::Client client(channel);
  EXPECT_EQ(Must(client.EchoBlocking(Named("a"))).name(), "a");
  client.Echo(Named("b"), [&](absl::StatusOr<Item> reply) { echoed.set_value(std::move(reply)); });
  EXPECT_EQ(Must(echoed.get_future().get()).name(), "b");

  Strict incomplete;
  incomplete.mutable_inner();
  client.Check(incomplete,
               [&](const absl::StatusOr<Strict>& reply) { refused.set_value(reply.status()); });
  EXPECT_THAT(refused.get_future().get(), DidNotRun(StatusCode::kInvalidArgument, "required"));
}

TEST(Clients, DestroyingATaskCancelsItsCall) {
  Served<HoldingStore> loop;
  Task<absl::StatusOr<Item>> task = loop.client.EchoAsync({});
  loop.RunUntil([&] { return static_cast<bool>(loop.service.held); });
  EXPECT_FALSE(loop.service.held.cancelled());
  task = {};
  loop.RunUntil([&] { return loop.service.held.cancelled(); });
}

TEST(Handlers, SeeTheirCallAndCanFailIt) {
  Served<BlockingStore> loop;
  const Instant before = loop.endpoint.Now();
  EXPECT_THAT(loop.client.EchoBlocking(Named("missing"), {std::chrono::hours(5)}).status(),
              MayHaveRunWith(StatusCode::kNotFound, "no such item"));
  EXPECT_GT(loop.service.deadline, before + std::chrono::hours(4));
  EXPECT_LT(loop.service.deadline, before + std::chrono::hours(6));
  EXPECT_EQ(loop.service.peer, loop.endpoint.address());
}

TEST(Handlers, AnswerLaterFromAnyThread) {
  Served<HoldingStore> loop;
  Task<absl::StatusOr<Item>> task = loop.client.EchoAsync(Named("later"));
  loop.RunUntil([&] { return static_cast<bool>(loop.service.held); });
  std::thread([&] { std::move(loop.service.held).Reply(loop.service.item); }).join();
  EXPECT_EQ(Must(loop.endpoint.RunUntilDone(std::move(task))).name(), "later");

  task = loop.client.EchoAsync({});
  loop.RunUntil([&] { return static_cast<bool>(loop.service.held); });
  loop.service.held = {};
  EXPECT_THAT(loop.endpoint.RunUntilDone(std::move(task)).status(),
              MayHaveRunWith(StatusCode::kInternal, "dropped"));
}

TEST(Handlers, CoroutinesKeepTheirRequestsWhileOthersRun) {
  Served<RelayingStore> loop;
  loop.service.next = &loop.session;
  Task<absl::StatusOr<Item>> first = loop.client.OtherAsync(Named("a"));
  Task<absl::StatusOr<Item>> second = loop.client.OtherAsync(Named("b"));
  EXPECT_EQ(Must(loop.endpoint.RunUntilDone(std::move(first))).name(), "a+a");
  EXPECT_EQ(Must(loop.endpoint.RunUntilDone(std::move(second))).name(), "b+b");
}

TEST(Handlers, ThatPassOnARefusalHaveRun) {
  Served<RelayingStore> loop;
  Session nowhere = loop.endpoint.Connect("not an address");
  loop.service.next = &nowhere;
  const absl::Status refusal = Store::Client(nowhere).EchoBlocking({}).status();
  ASSERT_FALSE(MayHaveRun(refusal));
  EXPECT_THAT(loop.client.OtherBlocking({}).status(), MayHaveRunWith(refusal.code(), ""));
}

TEST(Handlers, RunWhereTheyArePlaced) {
  Served<BlockingStore> here({.Other = kOnWorker});
  Must(here.client.EchoBlocking({}));
  EXPECT_EQ(here.service.thread, std::this_thread::get_id());

  Served<RelayingStore> there({.Echo = kOnWorker, .Other = kOnWorker});
  EXPECT_EQ(Must(there.client.EchoBlocking(Named("a"))).name(), "a");
  EXPECT_NE(there.service.thread, std::this_thread::get_id());
  EXPECT_THAT(
      there.client.OtherBlocking({}).status(),
      MayHaveRunWith(StatusCode::kUnimplemented, "Other in a form that can run on a worker"));
}

TEST(Handlers, ThatAreNotOverriddenAreUnimplemented) {
  Served<BlockingStore> loop;
  EXPECT_EQ(loop.client.OtherBlocking({}).status(),
            absl::UnimplementedError("the server does not implement shop.v1.Store.Other"));
}

TEST(Messages, HoldNothingOfEarlierCalls) {
  Served<BlockingStore> loop;
  // Enough to wear several messages out, with failures in between.
  for (int i = 0; i < 90; ++i) {
    Item request = Named(i % 9 == 4 ? "missing" : "");
    if (i % 2 == 0) request.set_data(std::string(100 * i + 1, 'x'));
    bool done = false;
    loop.client.Echo(request, [&](const absl::StatusOr<Item>& reply) {
      done = true;
      ASSERT_EQ(reply.ok(), request.name().empty());
      if (!reply.ok()) return;
      EXPECT_EQ(reply->name(), "");
      EXPECT_EQ(reply->data(), request.data() + request.data());
    });
    loop.RunUntil([&] { return done; });
  }
}

TEST(Messages, MayBeWellKnownNestedOrImported) {
  struct : Kinds::Service {
    absl::Status NowBlocking(const CallContext&, const google::protobuf::Empty&,
                             google::protobuf::Timestamp& response) override {
      response.set_seconds(42);
      return absl::OkStatus();
    }
    void Nested(Item::Tag&& request, Responder<Item::Tag> responder) override {
      std::move(responder).Reply(request);
    }
    absl::Status ImportedBlocking(const CallContext&, const words::class_& request,
                                  words::friend_& response) override {
      response.set_delete_(request.id() == 1);
      return absl::OkStatus();
    }
  } service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  const Kinds::Client client(loop.session);
  EXPECT_EQ(Must(client.NowBlocking({})).seconds(), 42);
  Item::Tag zero;
  zero.set_number(0);
  EXPECT_TRUE(Must(client.NestedBlocking(zero)).has_number());
  EXPECT_FALSE(Must(client.NestedBlocking({})).has_number());
  words::class_ one;
  one.set_id(1);
  EXPECT_TRUE(Must(client.ImportedBlocking(one)).delete_());
}

TEST(BadMessages, RequestFailsItsCallAlone) {
  Served<BlockingStore> loop;
  Task<absl::StatusOr<Item>> neighbour = loop.client.EchoAsync(Named("fine"));
  EXPECT_THAT(loop.CallRaw(kEchoId, "\x0A\x7F"),
              MayHaveRunWith(StatusCode::kInvalidArgument,
                             "the request of shop.v1.Store.Echo is not a valid shop.v1.Item"));
  // An end-of-group tag stops the parser early, and start-of-group tags make it recurse.
  for (const std::string& bytes : {std::string("\x0C\x0A"), std::string(100'000, '\x1B')}) {
    EXPECT_THAT(loop.CallRaw(kEchoId, bytes),
                MayHaveRunWith(StatusCode::kInvalidArgument, "valid"));
  }
  EXPECT_THAT(loop.CallRaw(kCheckId, kStrictWithoutId),
              MayHaveRunWith(StatusCode::kInvalidArgument, "lacks required fields"));
  EXPECT_EQ(Must(loop.endpoint.RunUntilDone(std::move(neighbour))).name(), "fine");
  EXPECT_EQ(loop.service.runs, 1);
}

TEST(BadMessages, ResponseFailsItsCallAsHavingRun) {
  Loopback loop;
  loop.endpoint.Handle(kEchoId,
                       [&](Request call) { std::move(call).Reply(loop.session.Copy("\xFF")); });
  loop.endpoint.Handle(
      kCheckId, [&](Request call) { std::move(call).Reply(loop.session.Copy(kStrictWithoutId)); });
  const Store::Client client(loop.session);
  const auto unparsable = MayHaveRunWith(
      StatusCode::kInternal, "the response of shop.v1.Store.Echo is not a valid shop.v1.Item");
  EXPECT_THAT(client.EchoBlocking({}).status(), unparsable);
  EXPECT_THAT(loop.endpoint.RunUntilDone(client.EchoAsync({})).status(), unparsable);
  std::optional<absl::StatusOr<Strict>> outcome;
  client.Check({}, StoreIn(outcome));
  loop.RunUntil([&] { return outcome.has_value(); });
  EXPECT_THAT(outcome->status(), MayHaveRunWith(StatusCode::kInternal, "lacks required fields"));
}

TEST(BadMessages, IncompleteOnesAreNeverSent) {
  struct Forgetful : Store::Service {
    absl::Status CheckBlocking(const CallContext&, const Strict&, Strict& response) override {
      response.mutable_inner();
      return absl::OkStatus();
    }
  };
  Served<Forgetful> loop;
  Strict incomplete;
  incomplete.mutable_inner();
  const auto refused =
      DidNotRun(StatusCode::kInvalidArgument, "Check lacks required fields: inner.id");
  EXPECT_THAT(loop.client.CheckBlocking(incomplete).status(), refused);
  EXPECT_THAT(loop.endpoint.RunUntilDone(loop.client.CheckAsync(incomplete)).status(), refused);
  std::optional<absl::StatusOr<Strict>> outcome;
  loop.client.Check(incomplete, StoreIn(outcome));
  EXPECT_FALSE(outcome.has_value()) << "a callback ran outside a poll";
  loop.RunUntil([&] { return outcome.has_value(); });
  EXPECT_THAT(outcome->status(), refused);
  for (const MethodStats& method : loop.endpoint.stats().methods) EXPECT_EQ(method.started, 0u);

  EXPECT_THAT(loop.client.CheckBlocking({}).status(),
              MayHaveRunWith(StatusCode::kInternal, "response of shop.v1.Store.Check lacks"));
}

TEST(BadMessages, InvalidUtf8NamesItsField) {
  Served<BlockingStore> loop;
  constexpr char kCause[] = "'shop.v1.Item.name' contains invalid UTF-8";
  for (int time = 0; time < 2; ++time) {
    EXPECT_THAT(loop.client.EchoBlocking(Named("\xFF")).status(),
                MayHaveRunWith(StatusCode::kInvalidArgument, kCause));
    EXPECT_THAT(loop.client.EchoBlocking(Named("garble")).status(),
                MayHaveRunWith(StatusCode::kInternal, kCause));
    EXPECT_EQ(Must(loop.client.EchoBlocking(Named("caf\u00E9"))).name(), "caf\u00E9");
  }
}

TEST(BadMessages, OversizedOnesFailTheirCallAlone) {
  Served<BlockingStore> loop;
  const size_t limit = PatientOptions().limits.max_message_bytes;
  const auto echo_twice = [&](size_t size) {
    Item request;
    request.set_data(std::string(size, 'x'));
    return loop.client.EchoBlocking(request);
  };
  EXPECT_THAT(echo_twice(limit).status(),
              DidNotRun(StatusCode::kInvalidArgument, "max_message_bytes"));
  EXPECT_THAT(echo_twice(limit / 2).status(), MayHaveRunWith(StatusCode::kResourceExhausted, ""));
  EXPECT_EQ(Must(echo_twice(limit / 4)).data().size(), limit / 2);
}

}  // namespace
}  // namespace flit::testing
