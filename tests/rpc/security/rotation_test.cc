// Keys that change under running threads, on kernel UDP.
#include <atomic>
#include <thread>

#include "flit/rpc/channel.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

constexpr int kShards = 2;

TEST(Rotation, FailsNoCallOfAnyThread) {
  const Keyring server_keys = KeysNumbered({1}), client_keys = KeysNumbered({1});
  const Server server = Must(Server::Start({.threads = kShards, .endpoint = {.keys = server_keys}},
                                           [](Endpoint& endpoint, int) {
                                             endpoint.Handle(kEcho, kOnWorker, [](Request request) {
                                               MsgBuf name = request.Copy(request.peer().key);
                                               std::move(request).Reply(std::move(name));
                                             });
                                           }));

  std::array<std::atomic<int>, kShards> key_in_use = {};
  std::vector<std::jthread> clients;
  for (int shard = 0; shard < kShards; ++shard) {
    clients.emplace_back([&, shard](const std::stop_token& stop) {
      const Channel channel =
          Must(Channel::Create(server.address(shard), {.keys = client_keys,
                                                       .default_timeout = kForever,
                                                       .peer_timeout = std::chrono::minutes(5)}));
      while (!stop.stop_requested()) {
        key_in_use[shard] = Must(channel.CallBlocking(kEcho, {})).text()[1] - '0';
        key_in_use[shard].notify_all();
      }
    });
  }

  for (int key = 2; key <= 9; ++key) {
    AddKey(server_keys, key);
    AddKey(client_keys, key);
    for (const std::atomic<int>& in_use : key_in_use) {
      for (int seen = in_use; seen != key; seen = in_use) in_use.wait(seen);
    }
    EXPECT_EQ(server_keys.Remove("k" + std::to_string(key - 1)), absl::OkStatus());
    EXPECT_EQ(client_keys.Remove("k" + std::to_string(key - 1)), absl::OkStatus());
  }
}

}  // namespace
}  // namespace flit::testing
