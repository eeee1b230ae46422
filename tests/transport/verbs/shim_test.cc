// The verbs transport on Soft-RoCE, with the quirks of devices that cannot be had here.

#include "tests/transport/verbs/shim.h"

#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/contract.h"
#include "flit/transport/verbs/connection/rc_connection.h"
#include "tests/transport/verbs/guest.h"

namespace flit::testing {
namespace {

namespace verbs = internal::verbs;

template <const Quirks& kQuirks>
Network NetworkWith(const char* name) {
  const auto factory = [] {
    static const auto made =
        (SetQuirks(kQuirks), verbs::VerbsFactory(verbs::Adapter::Open({}).value()));
    return made;
  };
  return {.name = name,
          .factory_a = factory,
          .factory_b = factory,
          .address_a = "10.9.0.1:0",
          .address_b = "10.9.0.1:0",
          .routes_reach_successors = false};
}

INSTANTIATE_TEST_SUITE_P(Shim, TransportContract,
                         ::testing::Values(NetworkWith<kIrdma>("irdma"),
                                           NetworkWith<kBnxt>("bnxt")),
                         ::testing::PrintToStringParamName());

class Shim : public ::testing::Test {
 protected:
  void Start(const Quirks& quirks) {
    SetQuirks(quirks);
    for (End* end : {&server_, &client_}) {
      end->tap = std::make_shared<Tap>();
      end->endpoint.emplace(Must(Endpoint::Create({.transport = TransportChoice(end->tap),
                                                   .listen = "10.9.0.1:0",
                                                   .default_timeout = std::chrono::hours(1),
                                                   .congestion = {.min_bits_per_s = 50e6}})));
    }
    server_.endpoint->Handle(kEcho, Echo);
    session_ = client_.endpoint->Connect(server_.endpoint->address());
  }

  absl::Status EchoOf(Message request, uint64_t seed) {
    const Outcome call = testing::Start(session_, kEcho, std::move(request));
    EXPECT_TRUE(Eventually([&] {
      client_.endpoint->Poll();
      server_.endpoint->Poll();
      return call.done();
    }));
    EXPECT_TRUE(!call.status().ok() || HasPattern(call.reply(), seed));
    return call.status();
  }
  absl::Status EchoOf(size_t size) { return EchoOf(Pattern(*client_.endpoint, size, size), size); }

  void ExpectLargeEcho(bool by_rdma) {
    constexpr size_t kSize = 2 << 20;
    EXPECT_EQ(EchoOf(kSize), absl::OkStatus());
    const RdmaStats stats = client_.endpoint->stats().rdma;
    EXPECT_EQ(stats.bytes_written + stats.bytes_read, by_rdma ? 2 * kSize : 0);
    EXPECT_EQ(stats.connections_made, by_rdma ? 1U : 0U);
  }

  struct End {
    std::shared_ptr<Tap> tap;
    std::optional<Endpoint> endpoint;
  };
  End server_, client_;
  Session session_;
};

TEST_F(Shim, WithoutResetEitherEndGetsANewQueuePair) {
  Start(kIrdma);
  for (const End* end : {&server_, &client_}) {
    ASSERT_EQ(EchoOf(100), absl::OkStatus());
    const uint32_t number = end->tap->latest->queue_pair().number();
    const uint64_t runs = server_.endpoint->stats().handler_runs;
    ForceErrorState(*end->tap->latest);
    // The peer takes a new number for a restart, so one call may fail.
    EXPECT_THAT(EchoOf(101).code(),
                ::testing::AnyOf(absl::StatusCode::kOk, absl::StatusCode::kUnavailable));
    EXPECT_LE(server_.endpoint->stats().handler_runs, runs + 1);
    EXPECT_TRUE(Eventually([&] { return EchoOf(102).ok(); }));
    EXPECT_NE(end->tap->latest->queue_pair().number(), number);
  }
}

TEST_F(Shim, WindowsThatAreClaimedButAbsentAreNotUsed) {
  Start(kBnxt);
  ExpectLargeEcho(/*by_rdma=*/false);
}

TEST_F(Shim, WindowsThatAreNotClaimedAreUsedIfTheyWork) {
  Start({.omits_window_flag = true});
  ExpectLargeEcho(/*by_rdma=*/true);
}

TEST_F(Shim, WindowsThatBindAsType1AreNotUsed) {
  Start(kIrdma);
  ExpectLargeEcho(/*by_rdma=*/false);
}

TEST_F(Shim, MemoryWithDaxIsPagedOnDemandOrCopied) {
  alignas(4096) static std::array<std::byte, 16 << 10> memory;
  Start({.dax = memory});
  const auto connection = Must(verbs::RcConnection::Create(client_.tap->adapter->device, {}));
  EXPECT_EQ(connection->Register(memory, verbs::PeerAccess::kReadWrite).status(), absl::OkStatus());

  std::ranges::copy(std::span<const std::byte>(Pattern(*client_.endpoint, memory.size(), 7)),
                    memory.begin());
  const auto region = Must(client_.endpoint->RegisterMemory(memory));
  EXPECT_EQ(EchoOf(Must(region.Wrap(memory, [] {})), 7), absl::OkStatus());
  client_.endpoint.reset();
}

TEST_F(Shim, DevicesThatCannotWorkAreRefusedByName) {
  SetQuirks({.is_efa = true});
  EXPECT_THAT(verbs::Adapter::Open({}).status().message(),
              ::testing::HasSubstr("Elastic Fabric Adapter"));
  SetQuirks({.lacks_datagrams = true});
  EXPECT_THAT(verbs::Adapter::Open({}).status().message(),
              ::testing::HasSubstr("without unreliable datagrams"));
}

}  // namespace
}  // namespace flit::testing
