// When a session moves to shared memory, when it stays on UDP, and what either costs.
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "flit/base/descriptor.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/peer.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::chrono_literals;

Server EchoServer(const char* transport = "auto") {
  return Must(Server::Start({.endpoint = {.transport = transport}}, [](Endpoint& endpoint, int) {
    endpoint.Handle(kEcho, Echo);
    endpoint.Handle(2, [](Request request) {
      MsgBuf address = request.Copy(request.peer().address);
      std::move(request).Reply(std::move(address));
    });
  }));
}

// "shm", or why the session stayed on UDP, or its error.
std::string PathOf(const char* transport, const std::string& address) {
  Endpoint client = Must(Endpoint::Create({.transport = transport, .peer_timeout = 1min}));
  Session session = client.Connect(address);
  const absl::Status status = session.CallBlocking(kEcho, {}, {.timeout = 1min}).status();
  if (!status.ok()) return status.ToString();
  return session.stats().shared_memory ? "shm" : "udp: " + session.stats().why_not_shared_memory;
}

TEST(Choice, EachPairOfTransportsGivesWhatBothAllow) {
  const Server both = EchoServer(), far = EchoServer("udp"), near = EchoServer("shm");
  EXPECT_EQ(PathOf("auto", both.address()), "shm");
  EXPECT_EQ(PathOf("shm", both.address()), "shm");
  EXPECT_EQ(PathOf("auto", near.address()), "shm");
  EXPECT_THAT(PathOf("udp", both.address()), HasSubstr("udp: this endpoint's transport has none"));
  EXPECT_THAT(PathOf("auto", far.address()), HasSubstr("udp: the server offers none"));
  EXPECT_THAT(PathOf("shm", far.address()),
              HasSubstr("FAILED_PRECONDITION: shared memory is required"));
  EXPECT_THAT(PathOf("udp", near.address()), HasSubstr("only over shared memory"));
}

TEST(Choice, AHandlerSeesTheAddressOfItsNearClient) {
  const Server server = EchoServer();
  Endpoint client = Must(Endpoint::Create());
  const std::string own = client.address();
  EXPECT_EQ(Must(client.Connect(server.address()).CallBlocking(2, {})).text(),
            "127.0.0.1" + own.substr(own.rfind(':')));
}

TEST(Choice, AFullServerSaysSoOverSharedMemory) {
  const Server server =
      Must(Server::Start({.endpoint = {.limits = {.max_sessions = 1}}},
                         [](Endpoint& endpoint, int) { endpoint.Handle(kEcho, Echo); }));
  Endpoint first = Must(Endpoint::Create({.peer_timeout = 1min}));
  Session session = first.Connect(server.address());
  ASSERT_TRUE(session.CallBlocking(kEcho, {}).ok());
  EXPECT_THAT(PathOf("shm", server.address()), HasSubstr("RESOURCE_EXHAUSTED"));
}

TEST(Choice, ARelayIsNotBypassed) {
  const Server server = EchoServer();
  Peer relay(*internal::UdpFactory(), "127.0.0.1:0");
  const internal::Route to_server = relay->Resolve(server.address()).value().value();
  internal::Route to_client;
  Endpoint client = Must(Endpoint::Create());
  Session session = client.Connect(relay->LocalAddress());
  for (const Outcome call = Start(session, kEcho, {}); !call.done(); client.Poll()) {
    for (relay.Poll(); relay.waiting() != 0;) {
      const Peer::Received packet = relay.Next();
      if (packet.from != to_server) to_client = packet.from;
      relay.Send(packet.from == to_server ? to_client : to_server, packet.bytes);
    }
  }
  EXPECT_THAT(session.stats().why_not_shared_memory, HasSubstr("relay"));
}

TEST(Choice, AProcessThatIsShortOfDescriptorsStaysOnUdp) {
  const Server server = EchoServer();
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit low = {200, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  std::deque<internal::UniqueFd> taken;
  while (taken.emplace_back(dup(0)).get() < 150) continue;
  EXPECT_THAT(PathOf("auto", server.address()), HasSubstr("udp: this process is short of"));
  setrlimit(RLIMIT_NOFILE, &limit);
}

TEST(Choice, NearAndFarClientsAreServedTogether) {
  const Server server = EchoServer();
  std::vector<std::jthread> clients;
  for (const char* transport : {"udp", "shm", "shm", "shm", "shm", "shm", "shm"}) {
    clients.emplace_back([&, transport] {
      Endpoint client = Must(Endpoint::Create(
          {.transport = transport, .default_timeout = 5min, .peer_timeout = 5min}));
      // Together these overflow the ring.
      std::vector<Session> sessions(4);
      for (Session& session : sessions) session = client.Connect(server.address());
      for (size_t size = 1; size < 2'000'000; size *= 3) {
        std::vector<Outcome> calls;
        for (Session& session : sessions)
          calls.push_back(Start(session, kEcho, Pattern(client, size, size)));
        while (!AllDone(calls)) client.RunOnce();
        for (const Outcome& call : calls)
          EXPECT_TRUE(call.status().ok() && HasPattern(call.reply(), size));
      }
      EXPECT_EQ(client.stats().drops.device_send, 0U);
    });
  }
}

TEST(Choice, AnIdleEndpointSleepsUntilItsDescriptorRings) {
  Endpoint server = Must(Endpoint::Create({.listen = "127.0.0.1:0"}));
  server.Handle(kEcho, Echo);
  pollfd ready = {server.descriptor(), POLLIN};
  // So many that some are parked.
  std::deque<Endpoint> clients;
  std::vector<Session> sessions;
  for (int i = 0; i < 10; ++i) {
    Endpoint& client = clients.emplace_back(Must(Endpoint::Create()));
    Session& session = sessions.emplace_back(client.Connect(server.address()));
    while (session.state() != SessionState::kConnected) client.Poll(), server.Poll();
  }
  for (int round = 0; round < 30; ++round) {
    do {
      server.Poll();
    } while (server.NextDeadline() <= server.Now() || poll(&ready, 1, 1) != 0);
    const Outcome call = Start(sessions[round % 10], kEcho, {});
    clients[round % 10].Poll();
    ASSERT_EQ(poll(&ready, 1, 0), 1);
    while (!call.done()) server.Poll(), clients[round % 10].Poll();
  }
}

}  // namespace
}  // namespace flit::testing
