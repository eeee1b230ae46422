// flit-bench's payloads, figures and floor, without a second process.

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <vector>

#include "flit/apps/bench/floor/slice.h"
#include "flit/apps/bench/floor/udp_link.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/apps/cli/report.h"

namespace flit::bench {
namespace {

using namespace std::chrono_literals;
using apps::Report;

TEST(Payload, AnyFlippedBitIsCaught) {
  for (size_t size = 1; size <= 40; ++size) {
    std::vector<std::byte> payload(size);
    FillPayload(payload, 7);
    ASSERT_TRUE(IsPayloadOf(payload, 7));
    ASSERT_TRUE(MatchesItsKey(payload));
    for (size_t bit = 0; bit < 8 * size; ++bit) {
      std::vector<std::byte> damaged = payload;
      damaged[bit / 8] ^= std::byte{1} << (bit % 8);
      EXPECT_FALSE(IsPayloadOf(damaged, 7)) << size << " bytes, bit " << bit;
      // As a checked sink does it: the server looks at the rest, and the client at the key.
      const auto key = std::span(damaged).first(std::min(size, kPayloadKeyBytes));
      EXPECT_FALSE(MatchesItsKey(damaged) && IsPayloadOf(key, 7)) << size << " bytes, bit " << bit;
    }
  }
}

TEST(Payload, DiffersByCallAndByPosition) {
  std::vector<std::byte> payload(8192);
  FillPayload(payload, 1);
  EXPECT_FALSE(IsPayloadOf(payload, 2));
  std::swap_ranges(&payload[1024], &payload[2048], &payload[4096]);
  EXPECT_FALSE(IsPayloadOf(payload, 1));
  EXPECT_FALSE(MatchesItsKey(payload));
}

TEST(Series, RatioIsTheMedianOfPairsAndWarmUpOnlyCounts) {
  Series flit(Benchmark::kRate, 32);
  Series floor(Benchmark::kRate, 32);
  flit.AddWarmUp({.completed = 5, .elapsed = 100s});
  for (const auto& [ours, bare] : {std::pair{10u, 20u}, {900u, 1000u}, {290u, 2900u}}) {
    flit.AddSlice({.completed = ours, .elapsed = 1s}, {});
    floor.AddSlice({.completed = bare, .elapsed = 1s}, {});
  }
  Report report;
  flit.WriteTo(report);
  flit.WriteRatio("ratio", floor, report);
  EXPECT_EQ(report.Count("completed"), 1205u);
  EXPECT_EQ(report.Number("calls_per_s"), 400);
  EXPECT_EQ(report.Number("ratio"), 0.5);
  EXPECT_LT(report.Number("ratio_p10"), 0.5);
  EXPECT_GT(report.Number("ratio_p90"), 0.5);
}

TEST(FloorPlan, PacksMessagesAsFlitDid) {
  const LinkLimits limits = {.packet_bytes = 9000, .window_bytes = 1 << 20, .window_packets = 512};
  EXPECT_EQ(PlanFloor({.window = 64}, 9000, 15.7, limits).pieces_per_packet, 16u);
  EXPECT_EQ(PlanFloor({.window = 64}, 9000, 62.6, limits).pieces_per_packet, 64u);
  EXPECT_EQ(PlanFloor({.window = 64}, 9000, 0.9, limits).pieces_per_packet, 1u);
  EXPECT_EQ(PlanFloor({.window = 64}, 1000, 64, limits).pieces_per_packet, (1000u - 32) / 52);
  EXPECT_EQ(PlanFloor({.window = 4096}, 9000, 1, limits).window_pieces, 512u);
  EXPECT_EQ(PlanFloor({.size = 1 << 20}, 1052, 0.001, limits).piece_bytes, 1000u);
}

// A real link that loses the packets with the given numbers, of those that it is to send.
class LosingLink final : public Link {
 public:
  LosingLink(std::unique_ptr<Link> link, std::vector<int> lost)
      : link_(std::move(link)), lost_(std::move(lost)) {}

  LinkLimits limits() const override { return link_->limits(); }
  std::byte* Stage(size_t head_bytes, Packet tail) override {
    if (std::erase(lost_, staged_++) == 0) return link_->Stage(head_bytes, tail);
    void_.resize(head_bytes);
    return void_.data();
  }
  void Flush() override { link_->Flush(); }
  std::span<const Packet> Receive(size_t expected) override { return link_->Receive(expected); }
  std::span<const SplitPacket> ReceiveSplit(size_t head_bytes, size_t tail_bytes,
                                            std::span<std::byte> destination) override {
    return link_->ReceiveSplit(head_bytes, tail_bytes, destination);
  }

  bool lost_all() const { return lost_.empty(); }

 private:
  std::unique_ptr<Link> link_;
  std::vector<int> lost_;
  int staged_ = 0;
  std::vector<std::byte> void_;
};

class FloorTest : public ::testing::TestWithParam<Workload> {};

TEST_P(FloorTest, DeliversEveryByteThroughLoss) {
  uint16_t port = 0;
  std::unique_ptr<Link> listening = ListenUdpLink("127.0.0.1", port).value();
  LosingLink server(std::move(listening), {0, 3, 6, 7, 40});
  LosingLink client(ConnectUdpLink("127.0.0.1", port).value(), {0, 5, 9, 10, 50});
  FloorPlan plan = PlanFloor(GetParam(), 1472, 4, client.limits());
  plan.shares_cpu = 1;
  MessageBuffers server_buffers;
  MessageBuffers client_buffers;
  ASSERT_TRUE(server_buffers.Resize(plan.message_bytes).ok());
  ASSERT_TRUE(client_buffers.Resize(plan.message_bytes).ok());

  Tally total;
  do {
    ++plan.slice;
    Tally served;
    std::atomic<bool> returned = false;
    std::jthread thread([&] {
      served = ServeSlice(server, plan, server_buffers);
      returned = true;
    });
    while (!Greet(client, plan)) std::this_thread::sleep_for(1ms);
    const absl::StatusOr<Tally> tally = RunSlice(client, plan, client_buffers, 30ms, nullptr);
    for (; !returned; std::this_thread::sleep_for(1ms)) Dismiss(client, plan);
    ASSERT_TRUE(tally.ok()) << tally.status();
    EXPECT_GT(tally->completed, 0u);
    total += *tally;
    total += served;
  } while (!server.lost_all() || !client.lost_all());
  EXPECT_EQ(total.corrupt, 0u);
}

INSTANTIATE_TEST_SUITE_P(
    Workloads, FloorTest,
    ::testing::Values(Workload{.size = 0, .verify = true}, Workload{.window = 18, .verify = true},
                      Workload{.size = 10'000, .window = 2, .verify = true},
                      Workload{.traffic = Traffic::kRequest, .size = 0, .verify = true},
                      Workload{.traffic = Traffic::kRequest, .size = 300'001, .verify = true},
                      Workload{.traffic = Traffic::kResponse, .size = 300'001, .verify = true}));

}  // namespace
}  // namespace flit::bench
