// Typed calls over replica sets.
#include <atomic>

#include "flit/rpc/server.h"
#include "tests/rpc/protobuf/loopback.h"
#include "tests/rpc/protobuf/store.flit.h"

namespace flit::testing {
namespace {

// Every other call runs and then fails.
class FlakyStore final : public shop::v1::Store::Service {
  using Item = shop::v1::Item;

  absl::Status EchoBlocking(const CallContext&, const Item&, Item&) override { return Run(); }
  absl::Status OtherBlocking(const CallContext&, const Item&, Item&) override { return Run(); }
  absl::Status Run() {
    return runs_++ % 2 == 0 ? absl::UnavailableError("flaky") : absl::OkStatus();
  }

  std::atomic<int> runs_ = 0;
};

TEST(TypedReplicas, OnlyAMethodThatTheProtoCallsIdempotentIsRetried) {
  FlakyStore store;
  const Server server =
      Must(Server::Start({}, [&](Endpoint& endpoint, int) { return store.Register(endpoint); }));
  Endpoint endpoint = Must(Endpoint::Create(PatientOptions()));
  ReplicaSet set = Must(ReplicaSet::Create(endpoint, {server.address()}));
  const ReplicaChannel channel =
      Must(ReplicaChannel::Create({server.address()}, {}, PatientOptions()));
  const shop::v1::Store::Client polled(set);

  EXPECT_EQ(shop::v1::Store::Client(channel).OtherBlocking({}).status(), absl::OkStatus());
  EXPECT_EQ(endpoint.RunUntilDone(polled.OtherAsync({})).status(), absl::OkStatus());
  std::optional<absl::Status> status;
  polled.Other({}, [&](const absl::StatusOr<shop::v1::Item>& item) { status = item.status(); });
  while (!status) endpoint.RunOnce();
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(polled.EchoBlocking({}, {.idempotent = true}).status(), absl::OkStatus());
  EXPECT_THAT(polled.EchoBlocking({}).status(),
              MayHaveRunWith(absl::StatusCode::kUnavailable, "flaky"));
}

}  // namespace
}  // namespace flit::testing
