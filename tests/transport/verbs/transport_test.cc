// What the verbs transport promises beyond the contract, on Soft-RoCE.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "flit/tests/transport/peer.h"
#include "flit/transport/udp/udp_factory.h"
#include "flit/transport/verbs/datagrams/routing_header.h"
#include "tests/transport/verbs/guest.h"

namespace flit::internal::verbs {
namespace {

using testing::AsText;
using testing::Datagram;
using testing::Eventually;
using testing::ForceErrorState;
using ::testing::HasSubstr;
using testing::Ip;
using testing::IsReadable;
using testing::Peer;

// The kernel adds a GID a little after its address, and a port follows its link likewise.
std::shared_ptr<Adapter> OpenAdapter(const VerbsOptions& options = {.gid = "10.9.0.1"},
                                     size_t most_handles = Adapter::kMostHandles) {
  absl::StatusOr<std::shared_ptr<Adapter>> adapter;
  EXPECT_TRUE(Eventually([&] { return (adapter = Adapter::Open(options, most_handles)).ok(); }));
  return adapter.value();
}

class Station : public Peer {
 public:
  explicit Station(std::shared_ptr<Adapter> adapter, const std::string& address = "10.9.0.1:0")
      : Peer(VerbsTransport::Open(std::move(adapter), address).value()) {}

  VerbsTransport& verbs() { return static_cast<VerbsTransport&>(*operator->()); }

  // Sleeps between polls, with nothing but the transport to wake it.
  Received NextAsleep() {
    for (Poll(); waiting() == 0; Poll()) verbs().Wait(kNever);
    return Next();
  }
};

// Sends until a datagram arrives, since some are lost around a fault.
bool GetsThrough(Station& from, const Route& route, Station& to, const std::string& text) {
  return Eventually([&] {
    from.Send(route, text);
    from.Poll();
    to.Poll();
    bool arrived = false;
    while (to.waiting() != 0) arrived |= to.Next().bytes == text;
    return arrived;
  });
}

std::string Bytes(const Introduction& message) {
  const auto bytes = message.Serialize();
  return {bytes.begin(), bytes.end()};
}

std::optional<Introduction> Parsed(const std::string& bytes) {
  return Introduction::Parse(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

class Verbs : public ::testing::Test {
 protected:
  // Sends `bytes` with all but the first as a tail.
  void SendGathered(const std::string& bytes, const Registration* memory) {
    TxPacket packet = a_.Prepare(to_b_, bytes, 1);
    packet.tail_memory = memory;
    a_->Send({&packet, 1});
  }

  std::shared_ptr<Adapter> adapter_ = OpenAdapter();
  Station a_{adapter_};
  Station b_{adapter_};
  Route to_b_ = a_.RouteTo(b_);
};

TEST_F(Verbs, NeverHasMoreSendsAndBuffersOutThanTheQueueHolds) {
  ibv_qp_attr attributes;
  ibv_qp_init_attr granted;
  ASSERT_EQ(ibv_query_qp(a_.verbs().queue_pair().get(), &attributes, IBV_QP_CAP, &granted), 0);
  ASSERT_GE(granted.cap.max_send_wr, QueuePair::kSendDepth);

  // Inline sends give their buffers back at once, but not their entries.
  for (const size_t size : {8, 1000}) {
    for (size_t sent = 0; sent < 4 * QueuePair::kSendDepth;) {
      std::array<TxBuffer, 2 * QueuePair::kSendDepth> buffers;
      const size_t count = a_->Acquire(buffers);
      ASSERT_LT(count + a_.verbs().outstanding_sends(), QueuePair::kSendDepth);
      std::vector<TxPacket> packets;
      for (const TxBuffer& buffer : std::span(buffers).first(count)) {
        std::memcpy(buffer.data, Datagram(size, sent + packets.size()).data(), size);
        packets.push_back({.buffer = buffer, .size = static_cast<uint32_t>(size), .to = to_b_});
      }
      a_->Send(packets);
      ASSERT_LT(a_.verbs().outstanding_sends(), QueuePair::kSendDepth);
      for (size_t i = 0; i < count; ++i) ASSERT_EQ(b_.Next().bytes, Datagram(size, sent++));
    }
  }
  EXPECT_EQ(a_->counters().send_drops, 0U);
}

TEST_F(Verbs, OneByteOverTheMtuIsDroppedAndCounted) {
  ASSERT_EQ(a_->properties().max_packet, 1024U);
  const std::string over = Datagram(1025, 1);
  SendGathered(over, nullptr);
  EXPECT_EQ(a_->counters().send_drops, 1U);
  EXPECT_EQ(a_.verbs().outstanding_sends(), 0U);
  a_.Send(to_b_, Datagram(1024, 2));
  EXPECT_EQ(b_.Next().bytes, Datagram(1024, 2));

  Station small(OpenAdapter({.mtu = 512}));
  const Route to_small = a_.RouteTo(small);
  a_.SendBurst(to_small, {Datagram(513, 3), Datagram(512, 4)});
  EXPECT_EQ(small.Next().bytes, Datagram(512, 4));
  EXPECT_EQ(small->counters().receive_drops, 1U);
  EXPECT_EQ(small.verbs().restarts(), 0U);
}

TEST_F(Verbs, GathersFromItsOwnRegistrationsAndCopiesFromOthers) {
  std::string bytes = Datagram(1000, 1);
  const std::span<std::byte> memory = std::as_writable_bytes(std::span(bytes));
  auto own = b_->Register(memory).value();  // Endpoints of one transport share their memory.
  SendGathered(bytes, own.get());
  EXPECT_TRUE(Eventually([&] { return a_->Reclaim(/*force=*/true) == 0; }));
  EXPECT_EQ(a_.verbs().outstanding_sends(), 0U);
  EXPECT_EQ(b_.Next().bytes, bytes);
  EXPECT_EQ(a_->counters().tail_bytes_copied, 0U);

  const auto foreign = Station(OpenAdapter())->Register(memory).value();
  const auto partial = a_->Register(memory.first(999)).value();
  for (const Registration* unusable : {foreign.get(), partial.get()}) {
    SendGathered(bytes, unusable);
    EXPECT_EQ(a_->Reclaim(/*force=*/false), 0U);
    EXPECT_EQ(b_.Next().bytes, bytes);
  }
  EXPECT_EQ(a_->counters().tail_bytes_copied, 2 * 999U);

  a_.Close();
  b_.Close();
  adapter_.reset();
  std::thread([&] { own.reset(); }).join();
}

TEST_F(Verbs, SurvivesAFailedSend) {
  std::string bytes = Datagram(1000, 1);
  const auto memory = a_->Register(std::as_writable_bytes(std::span(bytes))).value();
  static_cast<RegisteredMemory&>(*memory).region()->lkey ^= 1;
  const Route to_a = b_.RouteTo(a_);
  // More rounds than it would take to run out of buffers, if a restart lost any.
  for (uint64_t round = 1; round <= 4; ++round) {
    SendGathered(bytes, memory.get());
    ASSERT_TRUE(Eventually([&] { return a_->Reclaim(/*force=*/true) == 0; }));
    EXPECT_EQ(a_.verbs().restarts(), round);
    EXPECT_EQ(a_->counters().send_drops, round);
    b_.Send(to_a, "inward");
    EXPECT_EQ(a_.Next().bytes, "inward");
  }
  EXPECT_TRUE(GetsThrough(a_, to_b_, b_, "outward"));
}

TEST_F(Verbs, SurvivesTheErrorStateWhileAsleepAndKeepsItsPins) {
  a_.Send(to_b_, "pinned");
  RxBurst burst;
  ASSERT_TRUE(Eventually([&] { return !(burst = b_->Receive()).packets.empty(); }));
  const std::span<const std::byte> bytes = burst.packets[0].bytes;
  const PacketPin pin = b_->Pin(burst.packets[0]);

  std::thread breaker([&] { ForceErrorState(b_.verbs()); });
  while (b_.verbs().restarts() == 0) {
    b_->Wait(kNever);
    b_.Poll();
  }
  breaker.join();
  for (size_t i = 0; i < ReceiveBuffers::kCount + 100; ++i) {
    a_.Send(to_b_, Datagram(20, i));
    ASSERT_EQ(b_.NextAsleep().bytes, Datagram(20, i));
  }
  EXPECT_EQ(AsText(bytes), "pinned");
}

TEST_F(Verbs, SurvivesItsPortGoingDownAndUp) {
  Ip("link set eth0 down");
  EXPECT_TRUE(Eventually([] { return absl::IsUnavailable(Adapter::Open({}).status()); }));
  EXPECT_TRUE(Eventually([&] {
    a_.Send(to_b_, "lost");
    a_.Poll();
    return a_->counters().send_drops != 0;
  }));
  Ip("link set eth0 up");
  EXPECT_TRUE(GetsThrough(a_, to_b_, b_, "back"));
}

TEST_F(Verbs, FollowsItsGidToAnotherIndex) {
  SharedHandle old;  // Holding this keeps the GID's old index in use.
  ASSERT_TRUE(Eventually([&] {
    return (old = adapter_->handles->Find(adapter_->device->host()).value()) != nullptr;
  }));
  Ip("address del 10.9.0.1/24 dev eth0");
  EXPECT_TRUE(Eventually([&] { return old->retired.load(); }));
  Ip("address add 10.9.0.1/24 dev eth0");
  EXPECT_TRUE(GetsThrough(a_, to_b_, b_, "after"));
  EXPECT_NE(OpenAdapter()->device->choice().gid.index, adapter_->device->choice().gid.index);
}

TEST_F(Verbs, ReusedQueuePairNumberIsNotTakenForItsFormerOwner) {
  Station other(adapter_);
  const Route to_other = a_.RouteTo(other);
  // What the route to b would be, had its number passed to the other endpoint.
  QueueAddress stale = QueueAddress::From(to_b_);
  stale.number = QueueAddress::From(to_other).number;
  a_.Send(stale.ToRoute(), "for b");
  a_.Send(to_other, "for the other");
  EXPECT_EQ(other.Next().bytes, "for the other");
}

TEST_F(Verbs, ReplyToANewHostWaitsForItsHandleAndWakesTheSleeper) {
  for (const bool by_descriptor : {false, true}) {
    Station server(OpenAdapter());
    const int fd = by_descriptor ? server->Descriptor() : -1;
    a_.Send(a_.RouteTo(server), "question");
    const Route from = server.Next().from;
    EXPECT_EQ(server->Describe(from), a_->LocalAddress());
    server.SendBurst(from, {"first", "second"});
    while (server.verbs().outstanding_sends() < 2) {
      if (!by_descriptor) server->Wait(kNever);
      ASSERT_TRUE(!by_descriptor || Eventually([&] { return IsReadable(fd); }));
      server.Poll();
    }
    EXPECT_EQ(a_.NextBytes(2), (std::vector<std::string>{"first", "second"}));
  }
}

TEST_F(Verbs, DescriptorIsReadableWhileAnyPacketWaits) {
  const int fd = b_->Descriptor();
  for (const size_t count : {1, 100, 1}) {
    a_.SendBurst(to_b_, std::vector<std::string>(count, "x"));
    while (b_.waiting() < count) {
      ASSERT_TRUE(Eventually([&] { return IsReadable(fd); }));
      b_.Poll();
    }
    b_.NextBytes(count);
    EXPECT_TRUE(Eventually([&] {
      b_.Poll();
      return !IsReadable(fd);
    }));
  }
}

TEST_F(Verbs, HandlesAreBoundedAndOutliveTheirSends) {
  constexpr size_t kMostHandles = 2;
  const std::shared_ptr<Adapter> adapter = OpenAdapter({.gid = "10.9.0.1"}, kMostHandles);
  Station hub(adapter);
  hub.Send(hub.RouteTo(b_), "unsignaled");
  const std::weak_ptr<AddressHandle> first =
      adapter->handles->Find(adapter_->device->host()).value();

  for (int host = 0; host < 4; ++host) {
    const std::string address = "10.9.1." + std::to_string(host + 1);
    Ip("address add " + address + "/32 dev eth0");
    Station spoke(OpenAdapter({.gid = address}));
    EXPECT_TRUE(GetsThrough(spoke, spoke.RouteTo(hub), hub, address));
    hub.Send(hub.RouteTo(spoke), address);
    EXPECT_TRUE(Eventually([&] {
      hub.Poll();
      spoke.Poll();
      return spoke.waiting() != 0;
    }));
    EXPECT_LE(adapter->handles->size(), kMostHandles);
  }
  EXPECT_EQ(first.use_count(), 1) << "only the hub keeps it, until a completion covers its send";
  const Route again = hub.RouteTo(b_);
  EXPECT_TRUE(Eventually([&] {
    hub.Send(again, "more");
    return first.expired();
  }));
}

TEST_F(Verbs, ListenerOnLoopbackHearsOnlyWhoAskedThere) {
  Ip("address add 10.9.2.1/32 dev eth0");
  const std::shared_ptr<Adapter> elsewhere = OpenAdapter({.gid = "10.9.2.1"});
  Station local(adapter_, "127.0.0.1:0"), asker(elsewhere, ""), stranger(elsewhere, "");
  const Route route = asker.RouteTo(local);
  EXPECT_TRUE(Eventually([&] {
    stranger.Send(route, "uninvited");
    local.Poll();
    return local->counters().receive_drops != 0;
  }));
  EXPECT_EQ(local.waiting(), 0U);
  EXPECT_TRUE(GetsThrough(asker, route, local, "invited"));
}

TEST_F(Verbs, WorksOverIpv6AndSaysThatIpv4CannotReachIt) {
  Ip("address add fd00::1/64 dev eth0 nodad");
  const std::shared_ptr<Adapter> ipv6 = OpenAdapter({.gid = "fd00::1"});
  Station client(ipv6), server(ipv6);
  const Route route = client.RouteTo(server);
  EXPECT_TRUE(Eventually([&] {
    client.Send(route, "ping");
    server.Poll();
    if (server.waiting() != 0) server.Send(server.Next().from, "pong");
    client.Poll();
    return client.waiting() != 0;
  }));
  EXPECT_EQ(client.Next().from, route);

  absl::Status status;
  EXPECT_TRUE(
      Eventually([&] { return !(status = a_->Resolve(server->LocalAddress()).status()).ok(); }));
  EXPECT_THAT(status.ToString(), HasSubstr("one is IPv4 and the other IPv6"));
}

TEST_F(Verbs, TrafficClassIsOnTheWire) {
  constexpr uint8_t kClass = 26 << 2;
  Station marked(OpenAdapter({.gid = "10.9.0.1", .traffic_class = kClass, .service_level = 3}));
  marked.Send(marked.RouteTo(b_), "marked");
  RxBurst burst;
  ASSERT_TRUE(Eventually([&] { return !(burst = b_->Receive()).packets.empty(); }));
  const std::byte* const ipv4_header = burst.packets[0].bytes.data() - kRoutingHeaderBytes / 2;
  EXPECT_EQ(ipv4_header[1], std::byte{kClass});
}

TEST_F(Verbs, ExchangeAnswersOnlyQuestionsAndNeverWithMore) {
  Peer udp(*UdpFactory(), "10.9.0.1:0");
  const Route exchange = udp.RouteTo(b_->LocalAddress(), udp);
  const QueueAddress nobody = {{Gid::FromIpv4({10, 9, 0, 77})}, 99, 99};
  const std::string question = Bytes({.nonce = 5, .sender = nobody});
  const std::string unasked = Bytes({.kind = Introduction::Kind::kAnswer, .sender = nobody});
  udp.SendBurst(exchange, {"x", Datagram(48, 1), Datagram(1400, 2), question.substr(0, 47), unasked,
                           Bytes({.version = 9, .nonce = 4}), question});

  // Nothing polls b.
  for (const uint64_t nonce : {4, 5}) {
    const std::string answer = udp.Next().bytes;
    EXPECT_EQ(answer.size(), question.size());
    EXPECT_EQ(Parsed(answer), (Introduction{.kind = Introduction::Kind::kAnswer,
                                            .nonce = nonce,
                                            .sender = QueueAddress::From(to_b_)}));
  }
  EXPECT_EQ(b_->counters().receive_drops, 5U);
  EXPECT_EQ(adapter_->handles->size(), 1U);
}

TEST_F(Verbs, ResolveNamesAnotherVersionOrLinkLayer) {
  const QueueAddress peer = {{*Gid::Parse("fe80::1"), 7}, 99, 99};
  for (auto [answer, why] :
       {std::pair(Introduction{.version = 2}, "speaks version 2"),
        {{.link_layer = LinkLayer::kInfiniBand, .sender = peer}, "is on InfiniBand"}}) {
    Peer udp(*UdpFactory(), "10.9.0.1:0");
    EXPECT_EQ(a_->Resolve(udp->LocalAddress()).value(), std::nullopt);
    const Peer::Received question = udp.Next();
    answer.kind = Introduction::Kind::kAnswer;
    answer.nonce = Parsed(question.bytes).value().nonce;
    udp.Send(question.from, Bytes(answer));
    absl::Status status;
    EXPECT_TRUE(
        Eventually([&] { return !(status = a_->Resolve(udp->LocalAddress()).status()).ok(); }));
    EXPECT_THAT(status.ToString(), HasSubstr(why));
  }
}

TEST_F(Verbs, ForkLeavesTheParentWorkingAndRefusesTheChild) {
  const std::shared_ptr<TransportFactory> factory = VerbsFactory(adapter_);
  std::array<int, 2> pipe_ends;
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    // Shares the parent's pages for as long as the parent writes to them.
    close(pipe_ends[1]);
    char byte = 0;
    const bool waited = read(pipe_ends[0], &byte, 1) == 0;
    _exit(waited && absl::IsFailedPrecondition(factory->Open("").status()) ? 0 : 1);
  }
  a_.Send(to_b_, Datagram(1000, 1));
  EXPECT_EQ(b_.Next().bytes, Datagram(1000, 1));
  for (const int end : pipe_ends) close(end);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  a_.Send(to_b_, Datagram(1000, 2));
  EXPECT_EQ(b_.Next().bytes, Datagram(1000, 2));
}

TEST_F(Verbs, RegistrationFailureNamesTheMemlockLimit) {
  constexpr uid_t kNobody = 65534;  // Root is exempt from the limit.
  std::vector<std::byte> memory(1 << 20);
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
  const rlimit low = {64 << 10, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  ASSERT_EQ(seteuid(kNobody), 0);
  const std::array failures = {a_->Register(memory).status(),
                               VerbsTransport::Open(adapter_, "").status()};
  ASSERT_EQ(seteuid(0), 0);
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &usual), 0);
  for (const absl::Status& status : failures) {
    EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
    EXPECT_THAT(status.ToString(), HasSubstr("memlock limit is 64 KiB: raise it with `ulimit -l"));
  }
}

}  // namespace
}  // namespace flit::internal::verbs
