// tshark with tools/flit.lua, on a capture of real calls in a network namespace.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "absl/strings/str_split.h"
#include "flit/tests/apps/program_checks.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/rpc/streams/watched.h"

namespace flit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using namespace std::chrono_literals;

constexpr MethodId kGreet = 0xABCD'1234;
// A port picked at random could be one that Wireshark gives to another protocol.
constexpr char kClient[] = "127.0.0.1:31852";
constexpr size_t kLarge = 200'000;

class Dissector : public ::testing::Test {
 protected:
  void SetUp() override {
    // In its namespace the user is root, and tshark crashes if it cannot read root's settings.
    for (const char* name : {"HOME", "WIRESHARK_CONFIG_DIR"}) {
      setenv(name, ::testing::TempDir().c_str(), /*overwrite=*/1);
    }
    static const bool isolated = EnterNamespace();
    std::remove(capture_.c_str());
    if (!isolated) GTEST_SKIP() << "this system does not allow network namespaces";
    ASSERT_TRUE(Shell("ip link set lo mtu 1500 up"));
    dumpcap_ = StartProgram({"dumpcap", "-q", "-i", "lo", "-f", "udp port 31850 or udp port 31851",
                             "-B", "32", "-a", "duration:600", "-w", capture_});
    ASSERT_TRUE(AwaitOnStderr(*dumpcap_, "File:")) << dumpcap_->errors();
  }

  // The capture file is written with a delay, so this sends `bytes` last and waits for them to
  // appear.
  void EndCaptureWith(const std::string& bytes) {
    const internal::UniqueFd raw(socket(AF_INET, SOCK_DGRAM, 0));
    const sockaddr_in to = {AF_INET, htons(31851), {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(bind(raw.get(), reinterpret_cast<const sockaddr*>(&to), sizeof(to)), 0);
    ASSERT_GT(sendto(raw.get(), bytes.data(), bytes.size(), 0,
                     reinterpret_cast<const sockaddr*>(&to), sizeof(to)),
              0);
    const Instant give_up = Instant::clock::now() + kProgramPatience;
    while (!Shell("grep -q 'the end' \"$TEST_TMPDIR/capture\"")) {
      ASSERT_TRUE(dumpcap_->Poll(50ms) && Instant::clock::now() < give_up);
    }
    dumpcap_->Signal(SIGINT);
    ASSERT_EQ(dumpcap_->Wait(kProgramPatience), absl::OkStatus());
  }

  // Gives the distinct lines that tshark prints.
  std::set<std::string> Show(const std::string& filter, const std::vector<std::string>& fields) {
    // Newer versions of tshark run no scripts for root.
    std::vector<std::string> command = {"unshare",
                                        "--map-user=1",
                                        "--map-group=1",
                                        "tshark",
                                        "-n",
                                        "-X",
                                        "lua_script:tools/flit.lua",
                                        "-r",
                                        capture_,
                                        "-Y",
                                        filter,
                                        "-T",
                                        "fields"};
    for (const std::string& field : fields) command.insert(command.end(), {"-e", field});
    return absl::StrSplit(OutputOf(command), '\n', absl::SkipEmpty());
  }

  // The distinct values, where a datagram can have several.
  std::set<uint64_t> Numbers(const std::string& filter, const std::string& field) {
    std::set<uint64_t> numbers;
    for (const std::string& line : Show(filter, {field})) {
      for (const auto number : absl::StrSplit(line, ','))
        numbers.insert(std::stoull(std::string(number)));
    }
    return numbers;
  }

  uint64_t CountPackets() {
    const std::set<std::string> datagrams =
        Show("flit && udp.port == 31850", {"frame.number", "flit.type"});
    uint64_t packets = 0;
    for (const std::string& line : datagrams) packets += std::ranges::count(line, ',') + 1;
    EXPECT_GT(packets, datagrams.size()) << "segmentation offload puts runs in one datagram";
    return packets;
  }

  const std::string capture_ = std::string(std::getenv("TEST_TMPDIR")) + "/capture";
  std::unique_ptr<apps::ChildProcess> dumpcap_;
};

TEST_F(Dissector, SeesOnlyHeadersAndTheHandshakeOfASessionWithKeys) {
  const Keyring keys = KeysNumbered({1});
  Endpoint server =
      Must(Endpoint::Create({.transport = "udp", .listen = "127.0.0.1:31850", .keys = keys}));
  Endpoint client = Must(Endpoint::Create({.listen = kClient, .keys = keys}));
  server.Handle(kEcho, Echo);
  Session session = client.Connect(server.address());
  for (const size_t size : {size_t{20}, kLarge}) {
    const Outcome call =
        Start(session, kEcho, client.Copy(std::string(size, 'S')), {.timeout = 1000s});
    while (!call.done()) client.Poll(), server.Poll();
    EXPECT_EQ(call.text().size(), size);
  }
  const uint64_t packets = client.stats().packets_sent + server.stats().packets_sent;
  ASSERT_NO_FATAL_FAILURE(EndCaptureWith("SSSSSSSS, the end"));

  EXPECT_THAT(Show(R"(udp contains "SSSSSSSS")", {"udp.dstport"}), ElementsAre("31851"));
  EXPECT_THAT(Numbers("flit", "flit.frame"), ElementsAre(12, 13, 14));
  EXPECT_THAT(Numbers("flit.sealed", "flit.type"), ElementsAre(2, 19));
  EXPECT_THAT(Show("flit.malformed || _ws.lua.error", {"frame.number"}), ElementsAre());
  EXPECT_EQ(CountPackets(), packets);
}

TEST_F(Dissector, ShowsEveryPacketAndFrameOfRealCalls) {
  Endpoint server = Must(Endpoint::Create({.transport = "udp", .listen = "127.0.0.1:31850"}));
  Endpoint client = Must(Endpoint::Create({.listen = kClient}));
  server.Handle(kEcho, Echo);
  server.Handle(kGreet, Echo);
  Session session = client.Connect(server.address());
  const auto run_until = [&](const auto& condition) {
    while (!condition()) client.Poll(), server.Poll();
  };
  const auto call = [&](MethodId method, Message request) {
    const Outcome outcome = Start(session, method, std::move(request), {.timeout = 1000s});
    run_until([&] { return outcome.done(); });
  };
  call(kGreet, client.Copy("hi"));
  call(404, {});
  call(kEcho, Pattern(client, kLarge, 1));
  server.Handle(kGreet + 1, [](Request request) {
    request.bulk().Push(7, request.Copy("pushed"));
    std::move(request).Reply();
  });
  std::array<std::byte, 100> room;
  const Outcome pushed =
      Start(session, kGreet + 1, {}, {.timeout = 1000s, .bulk = {Bulk::Writable(room)}});
  run_until([&] { return pushed.done(); });
  run_until([&] { return server.stats().retained_bytes == 0; });
  session = {};
  run_until([&] { return server.stats().server_sessions == 0; });
  const uint64_t packets = client.stats().packets_sent + server.stats().packets_sent;
  // A Hello whose one frame runs past its end.
  ASSERT_NO_FATAL_FAILURE(
      EndCaptureWith("\xF7\x01\x01" + std::string(21, '\0') + "\x0c\x01\xff\xffthe end"));

  EXPECT_THAT(Numbers("flit", "flit.type"), ElementsAre(1, 2, 3, 16, 17, 19));
  EXPECT_THAT(Numbers("flit", "flit.frame"),
              IsSupersetOf({1, 2, 3, 5, 7, 8, 9, 10, 11, 12, 15, 16, 17, 18}));
  EXPECT_THAT(Show("flit.push == 1", {"flit.bulk_offset", "flit.part", "flit.length"}),
              ElementsAre("7\t2\t6"));
  EXPECT_THAT(Numbers("flit", "flit.total"), ElementsAre(kLarge));
  EXPECT_THAT(Show("flit.method == 0xABCD1234 && flit.timeout > 900 && flit.timeout < 1001",
                   {"flit.call", "flit.payload", "_ws.col.Info"}),
              ElementsAre("1\t6869\tClientData, Call"));
  EXPECT_THAT(Show("flit.did_not_run == 1", {"flit.code", "flit.message"}),
              ElementsAre(::testing::AllOf(HasSubstr("12\t"), HasSubstr("no method 404"))));
  EXPECT_THAT(Show("flit.malformed || _ws.lua.error || !flit", {"udp.dstport"}),
              ElementsAre("31851"));

  EXPECT_EQ(CountPackets(), packets);
}

TEST_F(Dissector, ShowsMetadataAndTheRecordsOfStreams) {
  Endpoint server = Must(Endpoint::Create({.transport = "udp", .listen = "127.0.0.1:31850"}));
  Endpoint client = Must(Endpoint::Create({.listen = kClient}));
  const auto run_until = [&](const auto& condition) {
    while (!condition()) client.Poll(), server.Poll();
  };
  server.Handle(kGreet, [](Request request) {
    request.AddReplyMetadata("shard", "7");
    std::move(request).Fail(absl::NotFoundError("no such key"));
  });
  std::vector<ServerStream> served;
  server.HandleStream(kEcho, [&](ServerStream stream) { served.push_back(std::move(stream)); });
  Session session = client.Connect(server.address());
  const Outcome call =
      Start(session, kGreet, {}, {.timeout = 1000s, .metadata = {{"tenant", "b"}}});
  run_until([&] { return call.done(); });

  const ClientStream stream = session.OpenStream(kEcho), cancelled = session.OpenStream(kEcho);
  const Watched watched(stream);
  run_until([&] {
    return served.size() == 2 && session.stats().calls_in_flight + session.stats().backlog == 0;
  });
  served[0].AddReplyMetadata("head", "");
  ASSERT_TRUE(served[0].TryWrite("news") && served[0].TryWrite(Pattern(server, kLarge, 1)));
  run_until([&] { return watched.messages().size() == 2; });
  run_until([&] { return client.stats().stream_bytes == 0; });
  cancelled.Cancel();
  ASSERT_TRUE(served[0].TryWrite(Pattern(server, kLarge, 2)));
  served[0].Finish(absl::AbortedError("it is over"));
  run_until([&] { return watched.ended() && served[1].ended(); });
  ASSERT_NO_FATAL_FAILURE(EndCaptureWith("the end"));

  EXPECT_THAT(Numbers("flit", "flit.frame"), IsSupersetOf({24, 25}));
  EXPECT_THAT(Numbers("flit", "flit.record"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_THAT(Show(R"(flit.key == "tenant")", {"flit.value"}), ElementsAre("62"));
  EXPECT_THAT(Show("flit.frame == 25", {"flit.key", "flit.status", "flit.message"}),
              ElementsAre("shard\t5\tno such key"));
  EXPECT_THAT(Show("flit.record == 4", {"flit.message"}), ElementsAre("it is over"));
  EXPECT_THAT(Show(R"(flit.stream_message == "news")", {"flit.key"}), ElementsAre("head"));
  EXPECT_THAT(Show("flit.malformed || _ws.lua.error", {"frame.number"}), ElementsAre());
}

}  // namespace
}  // namespace flit::testing
