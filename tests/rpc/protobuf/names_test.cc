// Tests method ids, and the C++ names that the plugin generates.

#include <type_traits>

#include "flit/rpc/protobuf/method_id.h"
#include "tests/rpc/protobuf/keywords.flit.h"
#include "tests/rpc/protobuf/loopback.h"
#include "tests/rpc/protobuf/no_package.flit.h"

namespace flit::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// These are wire format. A change here cuts off every older peer.
TEST(MethodIds, ArePinned) {
  EXPECT_EQ(MethodIdOf("foobar"), 0xBF9C'F968);  // FNV-1a's own test vector.
  EXPECT_EQ(MethodIdOf("hello.Greeter.SayHello"), 4043695646u);
  EXPECT_EQ(MethodIdOf("a.B.M14671432"), 4294967215u - kFirstReservedMethod);
}

TEST(MethodIds, CollisionIsRefusedNamingBothAndRegistersNothing) {
  Left::Service left;
  Right::Service right;
  Loopback loop;
  ASSERT_EQ(left.Register(loop.endpoint), absl::OkStatus());
  const absl::Status status = right.Register(loop.endpoint);
  EXPECT_TRUE(absl::IsAlreadyExists(status));
  EXPECT_THAT(status.ToString(), AllOf(HasSubstr("Left.M118302"), HasSubstr("Right.M1288810")));
  EXPECT_THAT(Right::Client(loop.session).HarmlessBlocking({}).status(),
              DidNotRun(absl::StatusCode::kUnimplemented, "Right.Harmless"));
}

static_assert(std::is_class_v<Service_::Service> && std::is_class_v<Outer_Inner_::Service> &&
              std::is_class_v<std_::Service>);

TEST(Names, ThatClashGetUnderscoresButKeepTheirNamesOnTheWire) {
  Awkward::Service service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  const Awkward::Client client(loop.session);
  const auto reached = [](const absl::StatusOr<Outer::Inner>& reply) {
    const std::string message(reply.status().message());
    return message.substr(message.rfind(' ') + 1);
  };
  EXPECT_EQ(reached(client.AwkwardBlocking({})), "Awkward.Awkward");
  EXPECT_EQ(reached(client.FooBlocking({})), "Awkward.Foo");
  EXPECT_EQ(reached(client.FooAsync_Blocking({})), "Awkward.FooAsync");
  EXPECT_EQ(reached(client.FooBlocking_Blocking({})), "Awkward.FooBlocking");
  EXPECT_EQ(reached(client.delete_Blocking({})), "Awkward.delete_");
  EXPECT_EQ(reached(client.delete__Blocking({})), "Awkward.delete");
  EXPECT_EQ(reached(client.Register_Blocking({})), "Awkward.Register");
  EXPECT_EQ(reached(client.Client_Blocking({})), "Awkward.Client");
  EXPECT_EQ(reached(client.Service_Blocking({})), "Awkward.Service");
  EXPECT_EQ(reached(client.Placement_Blocking({})), "Awkward.Placement");
  EXPECT_EQ(reached(client.OuterBlocking({})), "Awkward.Outer");
  EXPECT_EQ(reached(client.requestBlocking({})), "Awkward.request");
  EXPECT_EQ(reached(client.stdBlocking({})), "Awkward.std");
}

TEST(Names, MayBeKeywordsInALiteFile) {
  struct : words::union_::Service {
    void co_return_(words::switch_&& request, Responder<words::class_> responder) override {
      words::class_ response;
      response.set_id(request.id());
      std::move(responder).Reply(response);
    }
  } service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  words::switch_ request;
  EXPECT_THAT(words::union_::Client(loop.session).co_return_Blocking(request).status(),
              DidNotRun(absl::StatusCode::kInvalidArgument, "lacks required fields"));
  request.set_id(7);
  const words::class_ reply = Must(words::union_::Client(loop.session).co_return_Blocking(request));
  EXPECT_EQ(reply.id(), 7);
  EXPECT_EQ(reply.GetTypeName(), "words.class");
  EXPECT_EQ(loop.endpoint.stats().methods.at(0).name, "words.union.co_return");
}

}  // namespace
}  // namespace flit::testing
