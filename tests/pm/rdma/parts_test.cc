// Tests the RDMA paths' small data structures and formats, which need no device.

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "flit/apps/pm/rdma/staging_ring.h"
#include "flit/apps/pm/rdma/written_ranges.h"
#include "flit/transport/verbs/connection/rc_address.h"
#include "gmock/gmock.h"

namespace flit::pm::internal {
namespace {

using ::flit::internal::verbs::Gid;
using ::flit::internal::verbs::RcAddress;
using ::testing::ElementsAre;

TEST(WrittenRangesTest, MergesWhatTouchesAndCutsWhatIsLong) {
  WrittenRanges ranges;
  for (const Range range : {Range{30, 10}, {0, 10}, {20, 5}, {10, 22}, {3, 2}, {41, 1}, {90, 0}}) {
    ranges.Add(range);
  }
  EXPECT_THAT(ranges.Pieces(25), ElementsAre(Range{0, 25}, Range{25, 15}, Range{41, 1}));
  EXPECT_EQ(ranges.Hull(), (Range{0, 42}));
}

TEST(WrittenRangesTest, StaysSmallAndLosesNothing) {
  std::mt19937_64 random(1);
  WrittenRanges ranges;
  std::vector<Range> added(5000);
  for (Range& range : added) {
    range = {random() % (1 << 30), 1 + random() % 100};
    ranges.Add(range);
  }
  const std::vector<Range> pieces = ranges.Pieces(UINT64_MAX);
  EXPECT_LE(pieces.size(), WrittenRanges::kMostRanges);
  for (const Range range : added) {
    ASSERT_TRUE(std::ranges::any_of(pieces, [&](Range piece) { return piece.Contains(range); }));
  }
}

TEST(StagingRingTest, WrapsOnlyOverWhatWasFreed) {
  std::array<std::byte, 10> memory = {};
  const std::array<std::byte, 4> bytes = {std::byte{1}};
  StagingRing ring(memory);
  EXPECT_EQ(ring.Copy(bytes), &memory[0]);
  EXPECT_EQ(ring.Copy(bytes), &memory[4]);
  EXPECT_EQ(ring.Copy(bytes), nullptr);
  ring.FreeOldest();
  EXPECT_EQ(ring.Copy(bytes), &memory[0]);
  EXPECT_EQ(ring.Copy(std::span(bytes).first(1)), nullptr);
  EXPECT_EQ(ring.held_bytes(), 8);
  EXPECT_EQ(memory[4], std::byte{1});
}

constexpr RcAddress AddressAt(const Gid& gid) {
  return {.host = {gid}, .reads_served = 16, .number = 0x1234, .first_sequence = 5, .mtu = 1024};
}

TEST(RcAddressTest, TravelsLittleEndian) {
  const RcAddress address = AddressAt(Gid::FromIpv4({10, 9, 0, 1}));
  EXPECT_EQ(address.Serialize().substr(16),
            std::string("\0\0\2\x10\x34\x12\0\0\5\0\0\0\0\4", RcAddress::kBytes - 16));
  EXPECT_EQ(RcAddress::Parse(address.Serialize()), address);
}

TEST(RcAddressTest, RefusesWhatNoPeerWouldSend) {
  std::vector<RcAddress> bad(6, AddressAt(Gid::FromIpv4({10, 9, 0, 1})));
  EXPECT_EQ(RcAddress::Parse(bad[0].Serialize().substr(1)), std::nullopt);
  bad[0].host.gid = Gid::FromIpv4({224, 0, 0, 1});
  bad[1].number = 1;
  bad[2].mtu = 1500;
  bad[3].reads_served = 0;
  bad[4].first_sequence = 1 << 24;
  bad[5].host.lid = 7;
  for (const RcAddress& address : bad) {
    EXPECT_EQ(RcAddress::Parse(address.Serialize()), std::nullopt);
  }
}

}  // namespace
}  // namespace flit::pm::internal
