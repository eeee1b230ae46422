// A near peer that dies, lies, or never reads harms only its own sessions.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <random>
#include <thread>

#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/shm/rogue.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;
namespace shm = internal::shm;

constexpr MethodId kKeep = 3;

int CountSegments() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find("memfd:flit") != std::string::npos;
  return count;
}

// The server also has an honest near client: itself. No timeout or lease ends anything here.
class Safety : public ::testing::Test {
 protected:
  void SetUp() override {
    server_.Handle(kEcho, Echo);
    server_.Handle(kKeep, [this](Request request) { kept_.push_back(std::move(request)); });
    ExpectServes();
    segments_ = CountSegments();
  }

  void ExpectServes() {
    EXPECT_TRUE(HasPattern(Must(honest_.CallBlocking(kEcho, Pattern(server_, 40'000, 7))), 7));
    EXPECT_EQ(honest_.stats().reconnects, 0U);
  }
  void AwaitAllOthersForgotten() {
    while (server_.stats().server_sessions != 1 || server_.stats().shared_memory_peers != 2)
      server_.RunOnce();
    EXPECT_EQ(CountSegments(), segments_);
  }

  static EndpointOptions Patient(const char* listen) {
    return {.listen = listen, .default_timeout = kForever, .peer_timeout = 1h, .session_lease = 1h};
  }

  std::vector<Request> kept_;
  Endpoint server_ = Must(Endpoint::Create(Patient("127.0.0.1:0")));
  Session honest_ = server_.Connect(server_.address());
  const internal::NearOffer offer_ = Rogue::OfferOf(server_);
  int segments_ = 0;
};

TEST_F(Safety, AClientThatIsKilledAtAnyMomentIsForgottenAtOnce) {
  std::puts("seed 1");
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      Endpoint client = Must(Endpoint::Create());
      Session session = client.Connect(server_.address());
      session.Call(kKeep, {}, nullptr);
      while (true) std::ignore = session.CallBlocking(kEcho, client.Allocate(random() % 300'000));
    }
    const uint64_t last = server_.stats().packets_received + 1 + random() % (round < 20 ? 5 : 200);
    while (server_.stats().packets_received < last) server_.RunOnce();
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    ExpectServes();
    while (server_.Poll()) continue;
    AwaitAllOthersForgotten();
    for (const Request& request : std::exchange(kept_, {})) EXPECT_TRUE(request.cancelled());
  }
}

TEST_F(Safety, AKilledServerEndsACallThatWasOnlyWaiting) {
  std::array<int, 2> ends;
  ASSERT_EQ(pipe(ends.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    Endpoint doomed = Must(Endpoint::Create(Patient("127.0.0.1:0")));
    doomed.Handle(kKeep, [](const Request&) { raise(SIGKILL); });
    std::ignore = write(ends[1], doomed.address().c_str(), doomed.address().size() + 1);
    while (true) doomed.RunOnce();
  }
  std::array<char, 64> address = {};
  ASSERT_GT(read(ends[0], address.data(), address.size()), 0);
  EXPECT_THAT(server_.Connect(address.data()).CallBlocking(kKeep, {}).status(),
              MayHaveRunWith(absl::StatusCode::kUnavailable, "closed its shared memory"));
  waitpid(child, nullptr, 0);
  AwaitAllOthersForgotten();
}

TEST_F(Safety, GarbageThatIsWrittenWhileTheRingsAreReadHarmsNoOther) {
  std::puts("seeds 1 to 60");
  for (int seed = 1; seed <= 60; ++seed) {
    {
      Rogue rogue(server_, offer_);
      const std::jthread scribbler([&](const std::stop_token& stop) {
        std::mt19937 random(seed);
        const size_t reach = seed % 2 == 0 ? shm::Segment::kBytes : 3 * shm::Segment::kSignalBytes;
        while (!stop.stop_requested()) {
          const size_t at = random() % reach;
          // Sparing the marks lets the server read on.
          if (seed % 3 == 0 || at % shm::kLine >= shm::kDatagramAt)
            static_cast<volatile std::byte&>(rogue.memory()[at]) = static_cast<std::byte>(random());
          if (random() % 64 == 0) std::this_thread::yield();
        }
      });
      for (int i = 0; i < 100; ++i) {
        rogue.Send(rogue.Call(kEcho, i * i));
        if (i % 4 == 0) ExpectServes();
      }
    }
    AwaitAllOthersForgotten();
  }
  EXPECT_GT(server_.stats().handler_runs, 60U * 26);
}

TEST_F(Safety, ARequestStaysAsItWasWhateverBecomesOfTheRing) {
  Rogue rogue(server_, offer_);
  rogue.Send(rogue.Call(kKeep, 100));
  while (kept_.empty()) server_.RunOnce();
  EXPECT_NE(ftruncate(rogue.file(), 0), 0);
  EXPECT_EQ(
      fallocate(rogue.file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, shm::Segment::kBytes),
      0);
  ExpectServes();
  EXPECT_EQ(kept_[0].text(), std::string(100, 'r'));
}

TEST_F(Safety, APeerThatNeverReadsCostsBoundedMemoryAndNoTime) {
  Rogue rogue(server_, offer_);
  rogue.StopReading();
  for (int i = 0; server_.stats().drops.device_send == 0; ++i) {
    ASSERT_LT(i, 1000);
    rogue.Send(rogue.Call(kEcho, 30'000));
    ExpectServes();
  }
  do {
    server_.Poll();
  } while (server_.NextDeadline() < server_.Now() + 10ms);
}

TEST_F(Safety, AClientCannotClaimTheAddressOfAnotherHost) {
  const internal::UniqueFd socket = shm::Connect(offer_.id).socket;
  ASSERT_TRUE(shm::SendIntroduction(socket, {1, {"192.0.2.1:9"}}, shm::Segment::NewFile()));
  while (shm::AnswerDoorbell(socket)) ExpectServes();
  AwaitAllOthersForgotten();
}

TEST_F(Safety, MemoryThatCouldShrinkIsRefused) {
  const internal::UniqueFd unsealed(memfd_create("rogue", 0));
  ASSERT_EQ(ftruncate(unsealed.get(), shm::Segment::kBytes), 0);
  const internal::UniqueFd socket = shm::Connect(offer_.id).socket;
  ASSERT_TRUE(shm::SendIntroduction(socket, {1, {"127.0.0.1:9"}}, unsealed));
  while (shm::AnswerDoorbell(socket)) ExpectServes();
  AwaitAllOthersForgotten();
}

}  // namespace
}  // namespace flit::testing
