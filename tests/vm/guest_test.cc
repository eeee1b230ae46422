// What a program that flit_vm_test runs may count on.

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace flit::testing {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

TEST(GuestTest, RunsAsRootWithItsOptions) {
  EXPECT_EQ(getuid(), 0);
  EXPECT_STREQ(std::getenv("FLIT_VM_GUEST"), "1");
  EXPECT_STREQ(std::getenv("GREETING"), "it's a test");
}

TEST(GuestTest, BothProcessorsAreAtItsDisposal) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
  EXPECT_EQ(CPU_COUNT(&allowed), 2);
}

TEST(GuestTest, SoftRoceIsActiveAndHasAnIpv4Address) {
  EXPECT_EQ(FirstLine("/sys/class/infiniband/rxe0/ports/1/state"), "4: ACTIVE");
  EXPECT_EQ(FirstLine("/sys/class/infiniband/rxe0/ports/1/gids/1"),
            "0000:0000:0000:0000:0000:ffff:0a09:0001");
}

TEST(GuestTest, TemporaryDirectoryIsWritable) {
  const std::string path = ::testing::TempDir() + "note";
  std::ofstream(path) << "written";
  EXPECT_EQ(FirstLine(path), "written");
}

// What fails here is the guest's kernel: see hold_timestamps_on in tools/vm.d/guest.
TEST(GuestTest, SocketsMayStartAndStopTakingTimestampsAmidTraffic) {
  const std::jthread traffic([](const std::stop_token& stop) {
    const sockaddr_in discard = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}, {}};
    const int sender = socket(AF_INET, SOCK_DGRAM, 0);
    while (!stop.stop_requested()) {
      sendto(sender, "", 0, 0, reinterpret_cast<const sockaddr*>(&discard), sizeof(discard));
    }
    close(sender);
  });
  // The kernel makes each change in the background, and merges those that come together.
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  for (int round = 0; round < 1000; ++round) {
    const int on = 1;
    const int stamping = socket(AF_INET, SOCK_DGRAM, 0);
    ASSERT_EQ(setsockopt(stamping, SOL_SOCKET, SO_TIMESTAMP, &on, sizeof(on)), 0);
    pause();
    close(stamping);
    pause();
  }
}

}  // namespace
}  // namespace flit::testing
