// Which calls run on the server's worker threads.

#include <latch>
#include <optional>

#include "flit/apps/masstree/client.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/support/later.h"
#include "flit/rpc/server.h"
#include "gtest/gtest.h"

namespace flit::masstree {
namespace {

constexpr MethodId kHoldWorker = 1;

// The parameter is the number of workers that Serve is told of. The server always has one, which
// the test blocks.
class HeldWorker : public ::testing::TestWithParam<uint32_t> {};

TEST_P(HeldWorker, StopsOnlyScansThatRunOnWorkers) {
  Tree tree;
  std::latch held(1), released(1);
  const auto serve = [&](Endpoint& endpoint, int) {
    Serve(endpoint, tree, {.workers = GetParam()});
    endpoint.Handle(kHoldWorker, kOnWorker, [&](Request request) {
      held.count_down();
      released.wait();
      std::move(request).Reply();
    });
  };
  const Server server = Server::Start({.pin_threads = false}, serve).value();
  Endpoint endpoint =
      Endpoint::Create({.default_timeout = kForever, .peer_timeout = std::chrono::minutes(1)})
          .value();
  Client client(endpoint, server.address());
  client.session().Call(kHoldWorker, {}, {});
  while (!held.try_wait()) endpoint.Poll();

  std::optional<absl::Status> scanned;
  client.Scan({}, [](auto) { return true; }, [&](absl::Status status) { scanned = status; });
  while (GetParam() == 0 && !scanned) endpoint.RunOnce();
  for (int i = 0; i < 100; ++i) {
    using Result = absl::StatusOr<bool>;
    EXPECT_TRUE(apps::Block<Result>(endpoint, [&](auto done) { client.Put("k", "", done); }).ok());
    EXPECT_TRUE(apps::Block<bool>(endpoint, [&](auto done) {
      client.Get("k", [done](const auto& value) { done(value.ok()); });
    }));
    EXPECT_TRUE(apps::Block<Result>(endpoint, [&](auto done) { client.Delete("k", done); }).ok());
  }
  EXPECT_EQ(scanned.has_value(), GetParam() == 0);
  released.count_down();
  while (!scanned) endpoint.RunOnce();
  EXPECT_EQ(scanned, absl::OkStatus());
}

INSTANTIATE_TEST_SUITE_P(Workers, HeldWorker, ::testing::Values(0, 1));

}  // namespace
}  // namespace flit::masstree
