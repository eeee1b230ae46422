// The parts of the programs that need no second Flit process.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <random>
#include <thread>
#include <vector>

#include "flit/apps/bench/figures.h"
#include "flit/apps/bench/floor/slice.h"
#include "flit/apps/bench/floor/udp_link.h"
#include "flit/apps/bench/payload.h"
#include "flit/apps/common/child_process.h"
#include "flit/apps/common/histogram.h"
#include "flit/apps/common/line_queue.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/server_output.h"
#include "flit/apps/common/units.h"

namespace flit::bench {
namespace {

using namespace std::chrono_literals;
using apps::ChildProcess;
using apps::Histogram;
using apps::Report;
using ::testing::HasSubstr;

constexpr uint64_t kSeed = 20'240'607;

template <typename T>
std::string Why(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

TEST(Units, ReadsSizes) {
  EXPECT_EQ(apps::ParseSize("0").value(), 0u);
  EXPECT_EQ(apps::ParseSize("32").value(), 32u);
  EXPECT_EQ(apps::ParseSize("32B").value(), 32u);
  EXPECT_EQ(apps::ParseSize("4KiB").value(), 4096u);
  EXPECT_EQ(apps::ParseSize("4kB").value(), 4000u);
  EXPECT_EQ(apps::ParseSize("8MB").value(), 8'000'000u);
  EXPECT_EQ(apps::ParseSize("1.5GiB").value(), 3u << 29);
  EXPECT_EQ(apps::ParseSize("18446744073709551615").value(), UINT64_MAX);
}

TEST(Units, SaysWhatIsWrongWithASize) {
  EXPECT_EQ(Why(apps::ParseSize("-1")), "'-1' is negative");
  EXPECT_THAT(Why(apps::ParseSize("18446744073709551616")), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize("17179869184GiB")), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize(std::string(100, '9'))), HasSubstr("too large"));
  EXPECT_THAT(Why(apps::ParseSize("1.5")), HasSubstr("whole number of bytes"));
  for (const char* text : {"", ".", "KiB", "1.2.3", "4 KiB", "4KiBs", "1e3", "0x10", "+1", "8Mb"}) {
    EXPECT_THAT(Why(apps::ParseSize(text)), HasSubstr("is not a size")) << text;
  }
}

TEST(Units, ReadsTimesOnlyWithAUnit) {
  EXPECT_EQ(apps::ParseTime("500us").value(), 500us);
  EXPECT_EQ(apps::ParseTime("0.25s").value(), 250ms);
  EXPECT_EQ(apps::ParseTime("2m").value(), 120s);
  EXPECT_THAT(Why(apps::ParseTime("2")), HasSubstr("is not a time"));
  EXPECT_THAT(Why(apps::ParseTime("-2s")), HasSubstr("negative"));
  EXPECT_THAT(Why(apps::ParseTime("0.5ns")), HasSubstr("whole number"));
  EXPECT_THAT(Why(apps::ParseTime("9999999h")), HasSubstr("too large"));
}

TEST(Units, ReadsCountsAndProbabilities) {
  EXPECT_EQ(apps::ParseCount("010").value(), 10u);
  EXPECT_FALSE(apps::ParseCount("1.5").ok());
  EXPECT_FALSE(apps::ParseCount("1KB").ok());
  EXPECT_EQ(apps::ParseProbability("0.05").value(), 0.05);
  EXPECT_EQ(apps::ParseProbability("1e-3").value(), 0.001);
  for (const char* text : {"", "nan", "inf", "1.01", "-0.1", "5%"}) {
    EXPECT_FALSE(apps::ParseProbability(text).ok()) << text;
  }
}

TEST(Units, ReadsBackWhatItFormats) {
  EXPECT_EQ(apps::FormatSize(8 << 20), "8MiB");
  for (const uint64_t size : {0, 1, 1000, 1024, 1025, 1 << 30}) {
    EXPECT_EQ(apps::ParseSize(apps::FormatSize(size)).value(), size);
  }
  for (const Duration time : {0ns, 1ns, Duration(1500us), Duration(90s)}) {
    EXPECT_EQ(apps::ParseTime(apps::FormatTime(time)).value(), time);
  }
}

TEST(Histogram, PercentilesAreWithinOnePercentAtEveryScale) {
  SCOPED_TRACE("seed " + std::to_string(kSeed));
  std::mt19937_64 random(kSeed);
  std::vector<int64_t> times(20'000);
  Histogram halves[2];
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = static_cast<int64_t>(random() >> (1 + i % 63));
    halves[i % 2].Record(Duration(times[i]));
  }
  halves[0].Merge(halves[1]);
  std::ranges::sort(times);
  ASSERT_EQ(halves[0].count(), times.size());
  for (size_t rank = 1; rank <= times.size(); rank += 7) {
    const auto exact = static_cast<double>(times[rank - 1]);
    const double fraction = (static_cast<double>(rank) - 0.5) / static_cast<double>(times.size());
    ASSERT_NEAR(static_cast<double>(halves[0].Percentile(fraction).count()), exact, exact / 100);
  }
}

TEST(Histogram, TakesExtremes) {
  Histogram histogram;
  EXPECT_EQ(histogram.Percentile(0.5), 0ns);
  histogram.Record(-5ns);
  histogram.Record(Duration::max());
  EXPECT_EQ(histogram.Percentile(0), 0ns);
  EXPECT_GT(histogram.Percentile(1), Duration::max() / 100 * 99);
}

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

TEST(Report, JsonIsNestedAndValidWhateverTheText) {
  Report floor;
  floor.Set("gbps", 1.5);
  Report report;
  report.Set("name", "a\"b\n\xff");
  report.Set("calls", UINT64_MAX);
  report.Set("ratio", std::nan(""));
  report.Nest("floor", floor);
  EXPECT_EQ(report.ToJson(),
            "{\"name\":\"a\\\"b\\n\uFFFD\",\"calls\":18446744073709551615,"
            "\"floor\":{\"gbps\":1.5}}\n");
  EXPECT_EQ(Report::FromJson(report.ToJson()).value().ToJson(), report.ToJson());
  EXPECT_EQ(report.ToText(),
            "name        a\"b\\x0a\xff\ncalls       18446744073709551615\nfloor.gbps  1.500\n");
  EXPECT_FALSE(Report::FromJson("{} {}").ok());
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

TEST(ChildProcess, PassesArgumentsUntouched) {
  const auto child = ChildProcess::Start({"/bin/echo", "$HOME; 'x'"}).value();
  EXPECT_TRUE(child->Wait(60s).ok());
  EXPECT_EQ(child->output(), "$HOME; 'x'\n");
}

TEST(ChildProcess, SaysHowItFailed) {
  EXPECT_THAT(Why(ChildProcess::Start({"/no/such/program"})), HasSubstr("No such file"));
  const auto failing = ChildProcess::Start({"/bin/sh", "-c", "echo a >&2; echo b >&2; exit 3"});
  EXPECT_EQ(failing.value()->Wait(60s).message(), "exited with status 3: b");
  const auto stuck = ChildProcess::Start({"/bin/sleep", "60"}).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(stuck->Wait(1ms)));
  EXPECT_EQ(stuck->exit_status(), 128 + SIGKILL);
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

std::string ReadWaiting(const apps::FileDescriptor& pipe) {
  std::string text(1000, 0);
  text.resize(std::max<ssize_t>(read(pipe.get(), text.data(), text.size()), 0));
  return text;
}

TEST(LineQueue, SaysHowManyLinesDidNotFitOrWereRefused) {
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_NONBLOCK), 0);
  const apps::FileDescriptor reader(ends[0]), writer(ends[1]);
  const apps::FileDescriptor target(dup(writer.get()));
  apps::LineQueue queue(target.get(), /*most_bytes=*/10);
  queue.Add("zero\n");
  EXPECT_FALSE(queue.Drain(0s));
  queue.WriteNext();
  EXPECT_TRUE(queue.Drain(0s));
  for (const char* const line : {"one\n", "two\n", "three\n", "\n"}) queue.Add(line);
  queue.WriteNext();
  EXPECT_EQ(ReadWaiting(reader), "zero\none\ntwo\ndropped 2 lines that could not be written\n");
  EXPECT_FALSE(queue.Drain(0s));

  dup2(apps::FileDescriptor(open("/dev/full", O_WRONLY)).get(), target.get());
  for (int i = 0; i < 3; ++i) {
    queue.Add("lost\n");
    queue.WriteNext();
  }
  dup2(writer.get(), target.get());
  queue.Add("back\n");
  queue.WriteNext();
  EXPECT_EQ(ReadWaiting(reader), "dropped 3 lines that could not be written\nback\n");
}

TEST(ServerOutputDeathTest, TheLineBeforeAnAbortIsWritten) {
  const auto fail = [] {
    if (apps::QueueOutput().ok()) std::fputs("the cause\n", stderr);
    std::abort();
  };
  EXPECT_EXIT(fail(), ::testing::KilledBySignal(SIGABRT), "the cause");
}

}  // namespace
}  // namespace flit::bench
