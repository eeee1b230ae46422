// A Server's set-up function, and callbacks that are empty in other ways than Function's own.
#include "flit/rpc/channel.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using absl::StatusCode;

TEST(SetUp, ItsFirstErrorIsReturnedAndFreesThePort) {
  std::vector<std::string> addresses;
  const absl::StatusOr<Server> server =
      Server::Start({.threads = 3}, [&](Endpoint& endpoint, int shard) {
        addresses.push_back(endpoint.address());
        return shard == 1 ? absl::DataLossError("no data") : absl::OkStatus();
      });
  EXPECT_EQ(server.status(), absl::DataLossError("no data"));
  ASSERT_EQ(addresses.size(), 2u);
  EXPECT_EQ(Endpoint::Create({.listen = addresses[0]}).status(), absl::OkStatus());
}

TEST(SetUp, AMethodThatItHasYetToAddIsUnavailableAndNotUnimplemented) {
  const Server server = Must(Server::Start({}, [](Endpoint& endpoint, int) {
    EXPECT_THAT(endpoint.Connect(endpoint.address()).CallBlocking(kEcho, {}).status(),
                DidNotRun(StatusCode::kUnavailable, "starting"));
    endpoint.Handle(kEcho, Echo);
    return absl::OkStatus();
  }));
  const Channel channel = Must(Channel::Create(server.address()));
  EXPECT_EQ(channel.CallBlocking(kEcho, {}).status(), absl::OkStatus());
  EXPECT_THAT(channel.CallBlocking(kEcho + 1, {}).status(),
              DidNotRun(StatusCode::kUnimplemented, ""));
}

TEST(Function, IsEmptyIfItsSourceIs) {
  void (*pointer)() = nullptr;
  EXPECT_FALSE(Function<void()>(pointer));
  EXPECT_FALSE(Function<void()>(std::function<void()>()));
  pointer = [] {};
  EXPECT_TRUE(Function<void()>(pointer));
  EXPECT_TRUE(Function<void()>(std::function<void()>(pointer)));
}

}  // namespace
}  // namespace flit::testing
