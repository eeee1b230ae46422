// Tests the parts that need no device. InfiniBand's rules are tested only here.

#include <gmock/gmock.h>

#include <vector>

#include "flit/transport/verbs/datagrams/routing_header.h"
#include "flit/transport/verbs/datagrams/send_ledger.h"
#include "flit/transport/verbs/device/survey.h"
#include "flit/transport/verbs/exchange/introduction.h"
#include "flit/transport/verbs/exchange/recent_map.h"

namespace flit::internal::verbs {
namespace {

using absl::StatusCode;
using ::testing::HasSubstr;

Gid GidOf(const std::string& text) { return Gid::Parse(text).value(); }

TEST(Partition, IsTheFirstWithFullMembership) {
  using Keys = std::vector<uint16_t>;
  EXPECT_EQ(ChoosePartition(Keys{0xffff, 0x8005}), 0);
  EXPECT_EQ(ChoosePartition(Keys{0x7fff, 0x8000, 0, 0x8005}), 3);
  EXPECT_EQ(ChoosePartition(Keys{0x7fff, 0}), 0);
}

DeviceInfo RoceNic() {
  return {.name = "mlx5_0",
          .ports = {{1, PortState::kDown, LinkLayer::kEthernet, 1024},
                    {2,
                     PortState::kActive,
                     LinkLayer::kEthernet,
                     1024,
                     0,
                     {{0, GidType::kRoceV1, GidOf("fe80::1"), "eth2"},
                      {1, GidType::kRoceV2, GidOf("fe80::1"), "eth2"},
                      {2, GidType::kRoceV1, GidOf("10.0.0.1"), "eth2"},
                      {3, GidType::kRoceV2, GidOf("10.0.0.1"), "eth2"},
                      {5, GidType::kRoceV2, GidOf("fd00::1"), "vlan7"}}}}};
}

DeviceInfo InfiniBandNic(PortState state) {
  return {.name = "ib0",
          .ports = {{1,
                     state,
                     LinkLayer::kInfiniBand,
                     4096,
                     7,
                     {{0, GidType::kInfiniBand, GidOf("fe80::2")}}}}};
}

std::string Chosen(const std::vector<DeviceInfo>& devices, const VerbsOptions& options) {
  const absl::StatusOr<Choice> choice = Choose(devices, options);
  if (!choice.ok()) return choice.status().ToString();
  return choice->device + " " + std::to_string(choice->port.number) + " " +
         std::to_string(choice->gid.index) + " " + std::to_string(choice->mtu);
}

TEST(Choose, PrefersHardwareAnActivePortAndRoceV2OnIpv4) {
  DeviceInfo software = RoceNic();
  software.name = "rxe0";
  software.software = true;
  EXPECT_EQ(Chosen({software, InfiniBandNic(PortState::kDown), RoceNic()}, {}), "mlx5_0 2 3 1024");
  EXPECT_EQ(Chosen({InfiniBandNic(PortState::kActive), RoceNic()}, {}), "ib0 1 0 4096");
}

TEST(Choose, TakesWhatIsNamed) {
  const std::vector devices = {InfiniBandNic(PortState::kActive), RoceNic()};
  EXPECT_EQ(Chosen(devices, {.device = "mlx5_0", .mtu = 512}), "mlx5_0 2 3 512");
  EXPECT_EQ(Chosen(devices, {.device = "vlan7"}), "mlx5_0 2 5 1024");
  EXPECT_EQ(Chosen(devices, {.port = 2, .gid = "1"}), "mlx5_0 2 1 1024");
  EXPECT_EQ(Chosen(devices, {.gid = "10.0.0.1"}), "mlx5_0 2 3 1024");
}

TEST(Choose, SaysWhyNotAndListsTheCandidates) {
  const std::vector<DeviceInfo> devices = {
      InfiniBandNic(PortState::kInitializing),
      RoceNic(),
      {.name = "locked", .problem = absl::PermissionDeniedError("no access")}};
  const auto expect = [&](const VerbsOptions& options, StatusCode code, const char* why) {
    const absl::Status status = Choose(devices, options).status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(why));
    EXPECT_THAT(std::string(status.message()), HasSubstr("GID 3 RoCEv2 10.0.0.1 on eth2"));
  };
  expect({.device = "absent"}, StatusCode::kNotFound, "\"absent\"");
  expect({.device = "locked"}, StatusCode::kPermissionDenied, "no access");
  expect({.device = "ib0"}, StatusCode::kUnavailable, "subnet manager");
  expect({.device = "mlx5_0", .port = 1}, StatusCode::kUnavailable, "port 1 is down");
  expect({.device = "mlx5_0", .port = 3}, StatusCode::kNotFound, "no port 3");
  expect({.gid = "2"}, StatusCode::kNotFound, "no RoCEv2 GID 2");
  expect({.mtu = 2048}, StatusCode::kInvalidArgument, "MTU of 2048");

  EXPECT_TRUE(absl::IsNotFound(Choose({}, {}).status()));
  for (const VerbsOptions& bad : {VerbsOptions{.gid = "x"}, VerbsOptions{.mtu = 1500},
                                  VerbsOptions{.mtu = 256}, VerbsOptions{.service_level = 16}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Choose(devices, bad).status()));
  }
}

Introduction Sample() {
  return {.kind = Introduction::Kind::kAnswer,
          .nonce = 0x0102030405060708,
          .link_layer = LinkLayer::kInfiniBand,
          .sender = {{GidOf("fe80::2"), 0x0a0b}, 0x112233, 0x44556677}};
}

TEST(Introduction, HasTheDocumentedLayout) {
  const std::array<uint8_t, 48> bytes = {
      'F',  'L',  'V',  'B',  1,    2,    0,    0,    1,    2,    3, 4, 5, 6, 7, 8,
      0xfe, 0x80, 0,    0,    0,    0,    0,    0,    0,    0,    0, 0, 0, 0, 0, 2,
      0,    0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x0a, 0x0b, 1, 0, 0, 0, 0, 0};
  EXPECT_EQ(Sample().Serialize(), bytes);
  EXPECT_EQ(Introduction::Parse(bytes), Sample());
  EXPECT_EQ(Introduction::Parse(std::span(bytes).first(47)), std::nullopt);
}

TEST(Introduction, RefusesAnythingButAnOrdinaryQueuePair) {
  const auto parses = [](auto change) {
    Introduction message = Sample();
    change(message);
    return Introduction::Parse(message.Serialize()).has_value();
  };
  EXPECT_FALSE(parses([](Introduction& m) { m.sender.number = 1; }));
  EXPECT_FALSE(parses([](Introduction& m) { m.sender.number = 0xffffff; }));
  EXPECT_FALSE(parses([](Introduction& m) { m.sender.key |= kPrivilegedKey; }));
  EXPECT_FALSE(parses([](Introduction& m) { m.sender.host.lid = 0xc000; }));
  EXPECT_FALSE(parses([](Introduction& m) { m.sender.host.gid = GidOf("ff02::1"); }));
  EXPECT_FALSE(parses([](Introduction& m) { m.link_layer = LinkLayer::kEthernet; }));
  EXPECT_FALSE(parses([](Introduction& m) { m.kind = Introduction::Kind{3}; }));
  EXPECT_TRUE(parses([](Introduction& m) { m = {.version = 2}; }));
}

TEST(RoutingHeader, NamesTheSenderOfAPacketForOurGid) {
  std::array<uint8_t, kRoutingHeaderBytes> header = {0x60};
  const auto source = [&](const char* own) {
    return SourceOf(std::as_bytes(std::span(header)), GidOf(own));
  };
  std::ranges::copy(GidOf("fe80::1").bytes, &header[8]);
  std::ranges::copy(GidOf("fe80::2").bytes, &header[24]);
  EXPECT_EQ(source("fe80::2"), GidOf("fe80::1"));
  EXPECT_EQ(source("fe80::3"), std::nullopt);
  EXPECT_EQ(source("0.0.0.2"), std::nullopt);

  header[20] = 0x45;
  std::ranges::copy(std::array<uint8_t, 8>{10, 0, 0, 1, 10, 0, 0, 2}, &header[32]);
  EXPECT_EQ(source("10.0.0.2"), GidOf("10.0.0.1"));
  EXPECT_EQ(source("10.0.0.3"), std::nullopt);
}

TEST(SendLedger, FreesEntriesOnlyOnACompletionAndAsksForOneInTime) {
  SendLedger<64> ledger;
  std::array<std::byte, 64> buffers;
  std::vector<uint64_t> signaled;
  for (std::byte& buffer : buffers) {
    if (ledger.Post({.buffer = &buffer})) signaled.push_back(ledger.posted());
  }
  EXPECT_EQ(signaled, (std::vector<uint64_t>{32, 64}));
  EXPECT_EQ(ledger.outstanding(), 64U);

  std::vector<std::byte*> released;
  ledger.Complete(32, [&](std::byte* buffer) { released.push_back(buffer); });
  ASSERT_EQ(released.size(), 32U);
  EXPECT_EQ(released.back(), &buffers[31]);
  EXPECT_EQ(ledger.outstanding(), 32U);
  EXPECT_TRUE(ledger.awaits_completion());
}

TEST(SendLedger, KnowsTheOldestTailThatMayBeRead) {
  SendLedger<64> ledger;
  for (const uint64_t packet : {0, 7, 0, 9, 0}) ledger.Post({.tail_of_packet = packet});
  EXPECT_TRUE(ledger.has_unsignaled_tail());
  EXPECT_EQ(ledger.OldestTail(), 7U);
  ledger.Complete(2, [](std::byte*) {});
  EXPECT_EQ(ledger.OldestTail(), 9U);
  ledger.Complete(4, [](std::byte*) {});
  EXPECT_FALSE(ledger.reads_tails());
}

TEST(RecentMap, StaysBoundedAndKeepsWhatIsUsed) {
  RecentMap<int, int> map(8);
  map.Insert(-1, 42);
  for (int key = 0; key < 1000; ++key) {
    map.Insert(key, key);
    ASSERT_NE(map.Find(-1), nullptr);
    ASSERT_LE(map.size(), 16U);
  }
  EXPECT_EQ(*map.Find(-1), 42);
  EXPECT_EQ(map.Find(0), nullptr);
}

}  // namespace
}  // namespace flit::internal::verbs
