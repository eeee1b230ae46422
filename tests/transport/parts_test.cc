// The parts of transport/ that need no device.

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "flit/base/fast_clock.h"
#include "flit/transport/address.h"
#include "flit/transport/dpdk/frame.h"
#include "flit/transport/dpdk/ipv4_network.h"
#include "flit/transport/dpdk/neighbor_table.h"
#include "flit/transport/dpdk/sole_use.h"
#include "flit/transport/registry.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::internal {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

TEST(AddressTest, ParsesAndFormats) {
  EXPECT_EQ(ParseHostPort("[::1]:80").value(), (HostPort{"::1", 80}));
  for (const char* address :
       {"10.0.0.1:65535", "a-b.example:0", ":7", "[::]:1", "[fe80::1%eth0]:9"}) {
    EXPECT_EQ(FormatHostPort(ParseHostPort(address).value()), address);
  }
}

TEST(AddressTest, RefusesWhatIsMalformed) {
  for (const char* address :
       {"", "host", "host:", "host:65536", "host:-1", "host:+1", "host:8x", "::1:80", "[::1]",
        "[]:80", "[host]:80", "a b:1", "1.2.3.256:1", "1.2.3:1", "http://host:1"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseHostPort(address).status())) << address;
  }
  EXPECT_EQ(ParseHostPort("a\nb").status().message(), "bad address \"a\\nb\": expected HOST:PORT");
}

TEST(RegistryTest, FindsWhatWasRegisteredAndExplainsTheRest) {
  const std::shared_ptr<TransportFactory> factory = UdpFactory();
  ASSERT_EQ(RegisterTransport("mine", factory), absl::OkStatus());
  EXPECT_EQ(FindTransport("mine").value(), factory);
  EXPECT_TRUE(absl::IsAlreadyExists(RegisterTransport("mine", factory)));
  EXPECT_TRUE(absl::IsAlreadyExists(RegisterTransport("udp", factory)));
  EXPECT_EQ(FindTransport("tcp").status(),
            absl::NotFoundError("unknown transport \"tcp\"; available: auto, shm, udp, mine"));
  EXPECT_NE(FindTransport("dpdk").status().message().find("RegisterDpdk"), std::string::npos);
}

// A pause only widens the bracket, so this does not depend on scheduling.
TEST(FastClockTest, IsMonotonicAndTracksSteadyClock) {
  FastClock clock;
  Instant previous = clock.Now();
  for (int i = 0; i < 300'000; ++i) {
    if (i % 50'000 == 0) std::this_thread::sleep_for(3ms);
    const Instant before = steady_clock::now();
    const Instant now = clock.Now();
    ASSERT_GE(now, previous);
    ASSERT_GE(now, before - 5us);
    ASSERT_LE(now, steady_clock::now() + 5us);
    previous = now;
  }
}

const Station kAlice = {{2, 0, 0, 0, 0, 1}, NetworkOrder(1000), *ParseIpv4("192.168.0.1")};
const Station kBob = {{2, 0, 0, 0, 0, 2}, NetworkOrder(2000), *ParseIpv4("192.168.0.199")};

std::vector<std::byte> FrameToBob(size_t payload, std::mt19937& random) {
  std::vector<std::byte> bytes(sizeof(UdpFrame) + payload);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  auto& frame = *reinterpret_cast<UdpFrame*>(bytes.data());
  UdpHeaderWriter(kAlice).Write(frame, kBob, payload);
  WriteUdpChecksum(frame);
  return bytes;
}

bool BobAccepts(std::span<const std::byte> bytes) {
  const UdpFrame* const frame = ParseUdpFrame(bytes, kBob.ip);
  return frame != nullptr && ChecksumsAreIntact(*frame);
}

TEST(FrameTest, PinsTheIpHeader) {
  UdpFrame frame;
  UdpHeaderWriter(kAlice).Write(frame, kBob, 87);
  const uint8_t expected[] = {0x45, 0x00, 0x00, 0x73, 0x00, 0x00, 0x40, 0x00, 0x40, 0x11,
                              0xb8, 0x61, 0xc0, 0xa8, 0x00, 0x01, 0xc0, 0xa8, 0x00, 0xc7};
  EXPECT_EQ(std::memcmp(&frame.version_and_length, expected, sizeof(expected)), 0);
}

TEST(FrameTest, RefusesEveryFlippedBitAndEveryTruncation) {
  SCOPED_TRACE("seed 1");
  std::mt19937 random(1);
  for (size_t payload = 1; payload < 40; ++payload) {
    std::vector<std::byte> bytes = FrameToBob(payload, random);
    ASSERT_TRUE(BobAccepts(bytes));
    for (size_t bit = 8 * offsetof(UdpFrame, ether_type); bit < 8 * bytes.size(); ++bit) {
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
      ASSERT_FALSE(BobAccepts(bytes)) << payload << " " << bit;
      bytes[bit / 8] ^= std::byte{1} << bit % 8;
    }
    while (!bytes.empty()) {
      bytes = {bytes.begin(), bytes.end() - 1};
      ASSERT_FALSE(BobAccepts(bytes));
      ASSERT_EQ(ParseArpFrame(bytes), nullptr);
    }
  }
}

TEST(FrameTest, RefusesADatagramWithoutAChecksum) {
  std::mt19937 random(1);
  std::vector<std::byte> bytes = FrameToBob(10, random);
  reinterpret_cast<UdpFrame*>(bytes.data())->udp_checksum = 0;
  EXPECT_FALSE(BobAccepts(bytes));
}

TEST(Ipv4NetworkTest, UsesTheGatewayOnlyForOtherNetworks) {
  const Ipv4Network network = Ipv4Network::Parse("10.1.2.3/23", "10.1.3.254").value();
  EXPECT_EQ(FormatIpv4(network.NextHop(*ParseIpv4("10.1.3.9")).value()), "10.1.3.9");
  EXPECT_EQ(FormatIpv4(network.NextHop(*ParseIpv4("10.1.4.9")).value()), "10.1.3.254");
  EXPECT_TRUE(Ipv4Network::Parse("10.1.2.3/0", "")->NextHop(*ParseIpv4("192.0.2.1")).ok());

  for (const char* address : {"", "10.1.2.3", "10.1.2.3/33", "10.1.2/24", "0.0.0.0/8", "::1/64"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Ipv4Network::Parse(address, "").status())) << address;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(Ipv4Network::Parse("10.1.2.3/24", "10.9.9.9").status()));
}

TEST(NeighborTableTest, AsksWithBackOffAndForgetsInTime) {
  NeighborTable table;
  Instant now = Instant() + 1000s;
  table.Learn(kBob.ip, kBob.mac);
  EXPECT_FALSE(table.Find(kBob.ip, now).mac) << "learned an address that nobody asked for";

  int requests = 0;
  for (const Instant end = now + 3s; now < end; now += 100us) {
    requests += table.Find(kBob.ip, now).send_request ? 1 : 0;
  }
  EXPECT_GT(requests, 10);
  EXPECT_LT(requests, 40);
  EXPECT_TRUE(table.Find(kBob.ip, now).overdue);

  table.Learn(kBob.ip, kBroadcastMac);
  EXPECT_FALSE(table.Find(kBob.ip, now).mac);
  table.Learn(kBob.ip, kBob.mac);
  EXPECT_EQ(table.Find(kBob.ip, now += 30s).mac, kBob.mac);

  const NeighborTable::Answer stale = table.Find(kBob.ip, now + 30s);
  EXPECT_TRUE(!stale.mac && stale.send_request && !stale.overdue);
}

TEST(SoleUseTest, RevokerExcludesTheUser) {
  SoleUse use;
  std::mutex mutex;
  uint64_t total = 0;
  std::atomic<bool> done = false;
  constexpr uint64_t kRevocations = 2000;

  std::thread revoker([&] {
    for (uint64_t i = 0; i < kRevocations; ++i) {
      const std::lock_guard lock(mutex);
      use.Revoke();
      ++total;
      use.Grant();
    }
    done = true;
  });
  uint64_t uses = 0;
  for (; !done; ++uses) {
    const SoleUse::Scope scope(use);
    std::unique_lock lock(mutex, std::defer_lock);
    if (!scope.granted()) lock.lock();
    ++total;
  }
  revoker.join();
  EXPECT_EQ(total, uses + kRevocations);
}

}  // namespace
}  // namespace flit::internal
