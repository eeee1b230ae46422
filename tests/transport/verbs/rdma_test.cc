// Rendezvous and bulk handles on Soft-RoCE: copies, queue pairs, keys and mappings.

#include <sys/mman.h>

#include <cstdio>
#include <deque>
#include <thread>

#include "flit/tests/rpc/support.h"
#include "tests/transport/verbs/guest.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;
using internal::RdmaQueue;
using internal::verbs::VerbsTransport;

constexpr size_t kLarge = 8 << 20;
constexpr MethodId kEchoBulk = 2;

// The number of RC queue pairs, as the kernel counts them.
int RcQueuePairs() {
  FILE* listing = popen("rdma resource show qp | grep -c 'type RC'", "r");
  int count = -1;
  EXPECT_EQ(std::fscanf(listing, "%d", &count), 1);
  pclose(listing);
  return count;
}

class VerbsRdma : public ::testing::Test {
 protected:
  struct End {
    Endpoint* operator->() { return &endpoint; }

    Endpoint endpoint;
    VerbsTransport* transport;
  };

  End& Add(const RdmaOptions& rdma = {}) {
    Endpoint endpoint = Must(Endpoint::Create({.transport = TransportChoice(tap_),
                                               .listen = "10.9.0.1:0",
                                               .default_timeout = 1h,
                                               .peer_timeout = 1h,
                                               .spin = 0s,
                                               .rdma = rdma}));
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(kEchoBulk, [](Request request) -> Task<> {
      auto bytes = co_await request.bulk().PullAsync(0, request.Allocate(request.bulk().size()));
      std::move(request).Reply(Must(std::move(bytes)));
    });
    return ends_.emplace_back(End{std::move(endpoint), tap_->latest});
  }

  bool RunUntil(const std::function<bool()>& condition) {
    const Instant give_up = Instant::clock::now() + 2min;
    while (!condition()) {
      if (Instant::clock::now() > give_up) return false;
      bool worked = false;
      for (End& end : ends_) worked |= end->Poll();
      if (!worked) std::this_thread::yield();
    }
    return true;
  }

  void ExpectPattern(const Outcome& call, size_t size, uint64_t seed) {
    ASSERT_TRUE(RunUntil([&] { return call.done(); }));
    ASSERT_EQ(call.status(), absl::OkStatus());
    EXPECT_TRUE(call.reply().size() == size && HasPattern(call.reply(), seed));
  }

  std::shared_ptr<Tap> tap_ = std::make_shared<Tap>();
  std::deque<End> ends_;
  End& server_ = Add();
  End& client_ = Add();
  Session session_ = client_->Connect(server_->address());
};

TEST_F(VerbsRdma, RendezvousCopiesNothingAtEitherEnd) {
  ExpectPattern(Start(session_, kEcho, Pattern(client_.endpoint, kLarge, 1)), kLarge, 1);
  for (End& end : ends_) {
    const EndpointStats stats = end->stats();
    EXPECT_EQ(stats.tx_bytes_copied, 0U);
    EXPECT_EQ(stats.rx_bytes_copied, 0U);
    EXPECT_EQ(stats.rdma.bytes_written, kLarge);
    EXPECT_LT(stats.packets_sent, 1000U);
  }
  EXPECT_EQ(client_->stats().rdma.bytes_read, kLarge);
  EXPECT_EQ(RcQueuePairs(), 2);
}

TEST_F(VerbsRdma, ErrorOfEitherQueuePairInEitherDirectionIsSurvived) {
  const Outcome call = Start(session_, kEcho, Pattern(client_.endpoint, kLarge, 2));
  size_t point = 1 << 20;
  for (End* end : {&client_, &server_, &client_, &server_}) {
    ASSERT_TRUE(RunUntil([&] {
      const RdmaStats stats = client_->stats().rdma;
      return stats.bytes_written + stats.bytes_read >= point;
    }));
    ASSERT_FALSE(call.done());
    ForceErrorState(end->transport->rc_port().pairs().at(0));
    point += 4 << 20;
  }
  ExpectPattern(call, kLarge, 2);
  const RdmaStats stats = client_->stats().rdma;
  EXPECT_GE(stats.connections_made, 5U);
  EXPECT_EQ(stats.bytes_written + stats.bytes_read, 2 * kLarge);
  EXPECT_EQ(server_->stats().handler_runs, 1U);
  EXPECT_EQ(session_.stats().reconnects, 0U);
  EXPECT_EQ(RcQueuePairs(), 2);
}

TEST_F(VerbsRdma, QueuePairsStayWithinTheCapWithMorePeers) {
  constexpr size_t kSize = 200'000;
  End& capped = Add({.max_connections = 2});
  std::vector<Session> sessions;
  for (int i = 0; i < 5; ++i) sessions.push_back(Add()->Connect(capped->address()));
  for (size_t i = 0; i < 7; ++i) {
    ExpectPattern(Start(sessions[i % 5], kEcho, Pattern(capped.endpoint, kSize, i)), kSize, i);
    EXPECT_LE(capped.transport->rc_port().pairs().size(), 2U);
  }
  EXPECT_EQ(capped->stats().rdma.bytes_written, 7 * kSize);
  EXPECT_EQ(RcQueuePairs(), 5 + 2);

  std::vector<Outcome> calls;
  for (Session& session : sessions)
    calls.push_back(Start(session, kEcho, Pattern(capped.endpoint, kSize, 9)));
  EXPECT_TRUE(
      RunUntil([&] { return AllDone(calls) || capped.transport->rc_port().pairs().size() > 2; }));
  EXPECT_LE(capped.transport->rc_port().pairs().size(), 2U);
  for (const Outcome& call : calls) ExpectPattern(call, kSize, 9);
}

// A registration pins pages, so a stale one would give the former mapping's bytes.
TEST_F(VerbsRdma, MemoryThatIsMappedAnewAtTheSameAddressIsReadAnew) {
  constexpr size_t kSize = 512 << 10;
  void* address = nullptr;
  for (uint64_t round = 0; round < 4; ++round) {
    address = mmap(address, kSize, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | (round == 0 ? 0 : MAP_FIXED), -1, 0);
    const std::span memory(static_cast<std::byte*>(address), kSize);
    FillPattern(memory, round);
    std::optional<MemoryRegion> region;
    if (round < 2) region = Must(client_->RegisterMemory(memory, Pinning::kOnDemand));
    if (round == 3) {
      ASSERT_EQ(mprotect(address, kSize, PROT_READ), 0);
    }
    for (int i = 0; i < 2; ++i) {
      ExpectPattern(Start(session_, kEchoBulk, {}, {.bulk = {Bulk::Readable(memory)}}), kSize,
                    round);
    }
  }
  munmap(address, kSize);
  EXPECT_EQ(client_->stats().rdma.bytes_written, 8 * kSize);
  EXPECT_GE(client_->stats().registrations.hits, 4U);
}

TEST_F(VerbsRdma, EndpointsOnThreadsOfTheirOwnMaySleepThroughATransfer) {
  std::atomic<bool> stop = false;
  server_->DetachThread();
  std::thread serving([&] {
    while (!stop) server_->RunOnce();
  });
  for (uint64_t i = 0; i < 3; ++i) {
    EXPECT_TRUE(
        HasPattern(Must(session_.CallBlocking(kEcho, Pattern(client_.endpoint, 2 << 20, i))), i));
  }
  EXPECT_EQ(server_->mailbox().Post([&] { stop = true; }), absl::OkStatus());
  serving.join();
  EXPECT_EQ(client_->stats().rdma.bytes_read, 6U << 20);
}

// Two connections to one lender, below the level of calls.
class Windows : public ::testing::Test {
 protected:
  struct Link {
    std::unique_ptr<RdmaQueue> lender;
    std::unique_ptr<RdmaQueue> borrower;
  };

  Link Connect() {
    const internal::Route route =
        internal::verbs::QueueAddress{tap_.adapter->device->host()}.ToRoute();
    Link link = {Must(transport_->OpenRdmaQueue(route)), Must(transport_->OpenRdmaQueue(route))};
    link.lender->Pair(link.borrower->address());
    link.borrower->Pair(link.lender->address());
    EXPECT_TRUE(Completes(*link.lender, 0) && Completes(*link.borrower, 0));
    return link;
  }

  // It sleeps, so a wake-up that goes missing ends in the test's timeout.
  bool Completes(RdmaQueue& queue, uint64_t work) {
    if (work != 0) queue.Submit();
    for (queue.Arm(); queue.Poll() != RdmaQueue::State::kBroken; queue.Arm()) {
      if (queue.Poll() == RdmaQueue::State::kReady && queue.completed() >= work) return true;
      if (queue.failure().ok()) transport_->Wait(kNever);
    }
    return false;
  }

  internal::RemoteBytes Lend(const Link& link, RdmaQueue::Direction allowed) {
    const RdmaQueue::Window window = Must(link.lender->Bind(allowed, lent_, registered_.get()));
    EXPECT_TRUE(Completes(*link.lender, window.work));
    return window.bytes;
  }

  bool Writes(const Link& link, internal::RemoteBytes to) {
    const uint64_t seed = ++writes_;
    FillPattern(local_, seed);
    const bool completed =
        Completes(*link.borrower,
                  link.borrower->Move(RdmaQueue::Direction::kWrite, local_, registered_.get(), to));
    EXPECT_EQ(HasPattern(lent_, seed), completed);
    return completed;
  }

  Tap tap_;
  const std::unique_ptr<internal::Transport> transport_ = Must(tap_.Open("10.9.0.1:0"));
  std::vector<std::byte> memory_ = std::vector<std::byte>(3 * 1024);
  const std::span<std::byte> local_ = std::span(memory_).first(1024);
  const std::span<std::byte> lent_ = std::span(memory_).subspan(1024, 1024);
  const std::unique_ptr<internal::Registration> registered_ = Must(transport_->Register(memory_));
  uint64_t writes_ = 0;
};

TEST_F(Windows, KeyIsGoodForOnePeerOneDirectionAndOneRange) {
  const Link link = Connect();
  const internal::RemoteBytes bytes = Lend(link, RdmaQueue::Direction::kWrite);
  EXPECT_TRUE(Writes(link, bytes));
  EXPECT_FALSE(Writes(Connect(), bytes));
  EXPECT_FALSE(Writes(link, {bytes.address + 1, bytes.key}));
  const Link reader = Connect();
  EXPECT_FALSE(Writes(reader, Lend(reader, RdmaQueue::Direction::kRead)));
}

TEST_F(Windows, KeyDiesWithItsLoanThoughTheMemoryStaysRegistered) {
  const Link link = Connect();
  const internal::RemoteBytes first = Lend(link, RdmaQueue::Direction::kWrite);
  EXPECT_TRUE(Writes(link, first));
  EXPECT_TRUE(Completes(*link.lender, link.lender->Unbind(first.key)));
  EXPECT_TRUE(Writes(link, Lend(link, RdmaQueue::Direction::kWrite)));
  EXPECT_FALSE(Writes(link, first));
}

}  // namespace
}  // namespace flit::testing
