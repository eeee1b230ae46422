// Rendezvous, shared connections and the registration cache, on simulated RDMA.

#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/machines.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLarge = 8 << 20;
const std::vector<sim::HostOptions> kRdma = {{.rdma = true}};

uint64_t RdmaBytes(const EndpointStats& stats) {
  return stats.rdma.bytes_read + stats.rdma.bytes_written;
}

class Rdma : public Machines {
 protected:
  // The client exposes `bytes`, and the handler pulls them all.
  void PullFrom(Machine& client, std::span<const std::byte> bytes) {
    Session session = client->Connect(server_->address());
    const Outcome call = Start(session, kHold, {}, {.bulk = {Bulk::Readable(bytes)}});
    SIM_AWAIT(!server_.held.empty());
    server_.held[0].bulk().Pull(0, server_->Allocate(bytes.size()), {});
    std::move(std::exchange(server_.held, {})[0]).Reply();
    SIM_AWAIT(call.done());
    EXPECT_EQ(call.status(), absl::OkStatus());
  }

  Machine& server_ = Add(kRdma);
  Machine& client_ = Add(kRdma);
  Session session_ = client_->Connect(server_->address());
};

TEST_F(Rdma, OnlyMessagesAboveTheThresholdGoByItAndWithNoCopy) {
  EchoOn(session_, 65'537);
  EchoOn(session_, kLarge);
  for (Machine* end : {&client_, &server_}) {
    EXPECT_EQ((*end)->stats().tx_bytes_copied + (*end)->stats().rx_bytes_copied, 0U);
  }
  EchoOn(session_, 65'536);
  EXPECT_EQ(RdmaBytes(client_->stats()), 2 * (65'537 + kLarge));
}

TEST_F(Rdma, EitherEndCanOptOutAndKeysDo) {
  for (const RdmaOptions rdma : {RdmaOptions{.enabled = false}, {.rendezvous_bytes = 1 << 20}}) {
    Machine& plain = Add(kRdma, {.rdma = rdma});
    Session from = plain->Connect(server_->address());
    Session to = client_->Connect(plain->address());
    EchoOn(from, 1 << 20);
    EchoOn(to, 1 << 20);
    EXPECT_EQ(RdmaBytes(plain->stats()) + RdmaBytes(client_->stats()), 0U);
  }
  const uint64_t queues = network_.stats().rdma_queues_made;
  Machine& keyed = Add(kRdma, {.keys = KeysNumbered({1})});
  Session own = keyed->Connect(keyed->address());
  EchoOn(own, 1 << 20);
  EXPECT_EQ(network_.stats().rdma_queues_made, queues);
}

TEST_F(Rdma, AllSessionsBetweenTwoEndpointsShareOneConnection) {
  EchoOn(session_, 1000);
  EXPECT_EQ(network_.stats().rdma_queues_made, 0U);
  std::vector<Session> sessions;
  std::vector<Outcome> calls;
  for (int i = 0; i < 10; ++i) {
    sessions.push_back(i % 2 == 0 ? client_->Connect(server_->address())
                                  : server_->Connect(client_->address()));
    calls.push_back(StartEcho(sessions.back(), 500'000));
  }
  for (const Outcome& call : calls) FinishEcho(call);
  EXPECT_EQ(network_.stats().rdma_queues_made, 2U);
  EXPECT_EQ(client_->stats().rdma.fallbacks + server_->stats().rdma.fallbacks, 0U);
}

TEST_F(Rdma, ConnectionsStayWithinTheCap) {
  Machine& capped = Add(kRdma, {.rdma = {.max_connections = 2}});
  std::vector<Session> sessions;
  for (int i = 0; i < 6; ++i) sessions.push_back(Add(kRdma)->Connect(capped->address()));
  for (int round = 0; round < 2; ++round) {
    for (Session& session : sessions) EchoOn(session, 100'000);
  }
  EXPECT_EQ(capped->stats().rdma.bytes_written, 12 * 100'000U) << "in turn, each gets one";
  EXPECT_EQ(capped->stats().rdma.connections_evicted, 10U);

  std::vector<Outcome> calls;
  for (Session& session : sessions) calls.push_back(StartEcho(session, 1 << 20));
  SIM_AWAIT(AllDone(calls) || capped->stats().rdma.connections > 2);
  EXPECT_LE(capped->stats().rdma.connections, 2U);
  for (const Outcome& call : calls) FinishEcho(call);
}

TEST_F(Rdma, BrokenConnectionsAreRebuiltAndHopelessOnesLeftToDatagrams) {
  ASSERT_EQ(network_.SetFaults({.rdma_failure = 0.05}), absl::OkStatus());
  EchoOn(session_, kLarge);
  EXPECT_GT(client_->stats().rdma.connections_broken, 0U);
  EXPECT_EQ(RdmaBytes(client_->stats()), 2 * kLarge);

  ASSERT_EQ(network_.SetFaults({.rdma_failure = 1}), absl::OkStatus());
  EchoOn(session_, kLarge);
  EXPECT_EQ(client_->stats().rdma.fallbacks, 2U);

  network_.Heal();
  network_.RunFor(6s);
  EchoOn(session_, kLarge);
  EXPECT_EQ(RdmaBytes(client_->stats()), 4 * kLarge);
  EXPECT_EQ(server_->stats().handler_runs, 3U);
}

TEST_F(Rdma, BufferIsLentWithNothingOfAnEarlierCallInIt) {
  const std::vector<std::byte> bytes(100'000, std::byte{1});
  const Outcome call = Start(session_, kHold, {}, {.bulk = {Bulk::Readable(bytes)}});
  SIM_AWAIT(!server_.held.empty());
  MsgBuf used = Pattern(*server_.endpoint, bytes.size(), 1);
  const std::span<const std::byte> buffer = used;
  server_.held[0].bulk().Pull(0, std::move(used), {});
  SIM_AWAIT(server_->stats().rdma.connections == 1);
  EXPECT_EQ(std::ranges::count(buffer, std::byte{0}), buffer.size());
  session_ = {};
}

TEST_F(Rdma, RunOfCancelsDoesNotTurnOtherCallsAwayFromIt) {
  const Outcome survivor = StartEcho(session_, kLarge);
  for (int i = 0; i < 10; ++i) {
    const CallId doomed = session_.Call(kEcho, client_->Allocate(kLarge), {});
    SIM_AWAIT(client_->stats().rdma.connections == 1);
    network_.RunFor(900us);
    ASSERT_TRUE(session_.Cancel(doomed));
  }
  FinishEcho(survivor);
  EXPECT_GT(client_->stats().rdma.connections_made, 6U);
  EXPECT_EQ(client_->stats().rdma.fallbacks, 0U);
}

TEST_F(Rdma, ReceiverDividesItsPaceAmongSenders) {
  Machine& slow = Add({{.link = {1e9}, .rdma = true}});
  std::vector<Session> sessions;
  std::vector<Outcome> calls;
  for (int i = 0; i < 16; ++i) {
    Machine& sender = Add(kRdma);
    sessions.push_back(sender->Connect(slow->address()));
    calls.push_back(Start(sessions.back(), kHold, sender->Allocate(4 << 20)));
  }
  // Once all have heard of each other.
  SIM_AWAIT(slow->stats().rdma.bytes_written > 24 << 20);
  uint64_t written = 0;
  for (auto sender = machines_.end() - 16; sender != machines_.end(); ++sender) {
    written += (*sender)->stats().rdma.bytes_written;
  }
  EXPECT_LE(written - slow->stats().rdma.bytes_written, 4U << 20);
  Session probe = client_->Connect(slow->address());
  // Three round trips, each behind 4 MiB. With a full pace for each sender it would be 16.
  EXPECT_LT(EchoOn(probe, 10), 3 * 40ms);
}

TEST_F(Rdma, CacheKeepsOnlyWhatLiesInARegionAndOnlySoMuch) {
  Machine& client = Add(kRdma, {.rdma = {.cache_entries = 4, .cache_bytes = 3 << 20}});
  std::vector<std::byte> memory(kLarge);
  const std::span<std::byte> part = std::span(memory).first(100'000);
  PullFrom(client, part);
  PullFrom(client, part);
  EXPECT_EQ(client->stats().registrations.misses, 2U);
  EXPECT_EQ(client->stats().registrations.entries, 0U);

  std::optional region = Must(client->RegisterMemory(memory, Pinning::kOnDemand));
  PullFrom(client, part);
  PullFrom(client, part);
  EXPECT_EQ(client->stats().registrations.misses, 3U);
  EXPECT_EQ(client->stats().registrations.hits, 1U);
  PullFrom(client, memory);
  RegistrationStats stats = client->stats().registrations;
  EXPECT_GT(stats.evictions, 0U);
  EXPECT_TRUE(stats.entries > 0 && stats.entries <= 4 && stats.bytes <= 3U << 20);

  region.reset();
  stats = client->stats().registrations;
  EXPECT_EQ(stats.entries + stats.bytes, 0U);
  region = Must(client->RegisterMemory(memory));
  PullFrom(client, memory);
  PullFrom(client, client->Allocate(kLarge));
  EXPECT_EQ(client->stats().registrations.misses, stats.misses);
}

}  // namespace
}  // namespace flit::testing
