// What a server tells about itself, read with the messages that its clients use.
#include <google/protobuf/descriptor.pb.h>

#include <deque>

#include "apps/schema/inspection.pb.h"
#include "flit/rpc/security/keyring.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "gmock/gmock.h"
#include "tests/rpc/protobuf/lite.flit.h"

namespace flit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

template <typename Reply>
Reply Inspect(Session& session, MethodId method, std::string_view request = "") {
  Reply reply;
  EXPECT_TRUE(reply.ParseFromString(
      std::string(session.CallBlocking(method, session.Copy(request)).value().text())));
  return reply;
}

TEST(Reflection, DescribesLiteServicesOnceAndOnlyThoseAskedFor) {
  light::Lamp::Service lamp;
  light::LampPost::Service post;
  const Server server = Server::Start({}, [&](Endpoint& endpoint, int) {
                          endpoint.Handle(1, [](Request) {});
                          absl::Status status = lamp.Register(endpoint);
                          status.Update(post.Register(endpoint));
                          return status;
                        }).value();
  Endpoint endpoint = Endpoint::Create().value();
  Session session = endpoint.Connect(server.address());
  const auto ask = [&](std::string_view name) {
    return Inspect<inspection::Reflection>(session, kReflectionMethod, name);
  };

  const inspection::Reflection all = ask("");
  EXPECT_THAT(all.methods(),
              UnorderedElementsAre("light.Lamp.On", "light.Lamp.Once", "light.LampPost.Paint"));
  ASSERT_EQ(all.files_size(), 1);
  google::protobuf::FileDescriptorProto file;
  ASSERT_TRUE(file.ParseFromString(all.files(0)));
  EXPECT_EQ(file.message_type(0).field(0).default_value(), std::string("?"
                                                                       "?/\"\0"
                                                                       "1$first$",
                                                                       13));

  EXPECT_THAT(ask("light.Lamp").methods(),
              UnorderedElementsAre("light.Lamp.On", "light.Lamp.Once"));
  EXPECT_THAT(ask("light.Lamp.On").methods(), ElementsAre("light.Lamp.On"));
  EXPECT_EQ(ask("light.La").ByteSizeLong(), 0);
}

TEST(RemoteStats, ListAThousandSessionsAndCountAll) {
  const Server server = Server::Start({}, [](Endpoint&, int) {}).value();
  Endpoint endpoint = Endpoint::Create().value();
  std::deque<Session> sessions;
  while (sessions.size() < 1010)
    ASSERT_TRUE(sessions.emplace_back(endpoint.Connect(server.address()))
                    .CallBlocking(kHealthMethod, {})
                    .ok());
  const auto stats = Inspect<inspection::Stats>(sessions.back(), kStatsMethod);
  EXPECT_EQ(stats.incoming_size(), 1000);
  EXPECT_TRUE(stats.incoming(0).shared_memory());
  const auto figure = std::ranges::find(stats.figures(), "server_sessions",
                                        [](const auto& each) { return each.name(); });
  ASSERT_NE(figure, stats.figures().end());
  EXPECT_EQ(figure->value(), 1010);
}

TEST(RemoteStats, LeaveOutTheSessionsOfOtherKeys) {
  std::deque<Endpoint> endpoints;
  std::deque<Session> sessions;
  const Server server =
      Server::Start({.endpoint = {.keys = KeysNumbered({1, 2})}}, [](Endpoint&, int) {}).value();
  for (const int key : {1, 1, 2}) {
    Endpoint& endpoint =
        endpoints.emplace_back(Endpoint::Create({.keys = KeysNumbered({key})}).value());
    ASSERT_TRUE(sessions.emplace_back(endpoint.Connect(server.address()))
                    .CallBlocking(kHealthMethod, {})
                    .ok());
  }
  EXPECT_EQ(Inspect<inspection::Stats>(sessions.front(), kStatsMethod).incoming_size(), 2);
  EXPECT_EQ(Inspect<inspection::Stats>(sessions.back(), kStatsMethod).incoming_size(), 1);
}

}  // namespace
}  // namespace flit::testing
