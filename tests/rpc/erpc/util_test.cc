// Tests eRPC's helpers under util/.

#include <sched.h>

#include <future>

#include "tests/rpc/erpc/rig.h"
#include "util/hdr_histogram_wrapper.h"
#include "util/numautils.h"
#include "util/pmem.h"
#include "util/test_printf.h"

namespace erpc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Latency, IsExactWhenSmallAndCloseWhenLarge) {
  Latency latency;
  EXPECT_EQ(latency.perc(0.5), 0);
  for (size_t us = 1; us <= 100; ++us) latency.update(us);
  EXPECT_EQ(latency.min(), 1);
  EXPECT_EQ(latency.perc(0.5), 51);
  EXPECT_EQ(latency.avg(), 50.5);
  for (const size_t us : {255, 256, 257, 5001, 999'999}) {
    Latency one;
    one.update(us);
    latency += one;
    EXPECT_LE(latency.max(), us);
    EXPECT_GT(latency.max(), 0.99 * us);
  }
  latency.update(SIZE_MAX);
  EXPECT_EQ(latency.count(), 106);
}

TEST(LatencyUsHdrHistogram, IsWithinOnePercent) {
  LatencyUsHdrHistogram histogram;
  for (int i = 1; i <= 1000; ++i) histogram.insert(i / 10.0);
  EXPECT_NEAR(histogram.percentile(0), 0.1, 0.001);
  EXPECT_NEAR(histogram.percentile(50), 50, 0.5);
  histogram.insert(5e6);
  EXPECT_NEAR(histogram.max(), 5e6, 5e4);
  histogram.reset();
  EXPECT_EQ(histogram.max(), 0);
}

TEST(HugeAlloc, GivesAlignedZerosAndTakesThemBackOnce) {
  HugeAlloc allocator(1024, 0, nullptr, nullptr);
  const Buffer raw = allocator.alloc_raw(100, DoRegister::kFalse), small = allocator.alloc(10);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(raw.buf_) % kHugepageSize, 0);
  EXPECT_EQ(std::count(raw.buf_, raw.buf_ + 100, 0), 100);
  allocator.free_buf(small);
  EXPECT_EQ(allocator.get_stat_user_alloc_tot(), 100);
  EXPECT_THAT(ErrorOf([&] { allocator.free_buf(small); }), HasSubstr("has been freed"));
}

TEST(Pmem, MapsAFileThatIsLongEnough) {
  const std::string path = testing::TempDir() + "/pmem";
  EXPECT_THAT(ErrorOf([&] { map_devdax_file(path + "-absent", 1); }), HasSubstr("cannot open"));
  std::ofstream(path) << "old";
  EXPECT_THAT(ErrorOf([&] { map_devdax_file(path, 4); }), HasSubstr("has 3 bytes"));
  map_devdax_file(path, 3)[0] = 'O';
  EXPECT_EQ(std::ifstream(path).get(), 'O');
}

TEST(TestPrintf, LeavesNothingInTheBuffer) {
  testing::internal::CaptureStdout();
  test_printf("%d", 7);
  const ssize_t written = write(STDOUT_FILENO, "!", 1);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "7!") << written;
}

TEST(Timer, ConvertsAndWaits) {
  EXPECT_EQ(ms_to_cycles(2, 3.0), 6'000'000);
  EXPECT_EQ(to_usec(6000, 3.0), 2);
  const ChronoTimer timer;
  nano_sleep(2'000'000, measure_rdtsc_freq());
  EXPECT_GT(timer.get_ms(), 1);
}

TEST(Math, Helpers) {
  static_assert(is_power_of_two(64) && !is_power_of_two(0) && !is_power_of_two(6));
  static_assert(round_up<64>(65) == 128 && round_up<64>(64) == 64 && erpc::ceil(2.1) == 3);
  EXPECT_EQ(lsb_index(12), 3);
  EXPECT_EQ(msb_index(12), 4);
  EXPECT_EQ(stddev({2, 4, 4, 4, 5, 5, 7, 9}), 2);
}

TEST(Rand, ASeedRepeatsItsSequence) {
  FastRand first, second;
  second.seed = first.seed_;
  const uint32_t value = first.next_u32();
  EXPECT_EQ(second.next_u32(), value);
  EXPECT_NE(first.seed_, FastRand().seed_);
}

TEST(Autorun, ReadsTheProcessFile) {
  const std::string path = testing::TempDir() + "processes";
  std::ofstream(path) << "alpha 31850 0\nbeta 31851 1\nbroken\n";
  const ScopedVariable file("FLIT_ERPC_PROCESS_FILE", path);
  EXPECT_EQ(get_uri_for_process(1), "beta:31851");
  EXPECT_THAT(ErrorOf([] { get_uri_for_process(2); }), HasSubstr("'broken'"));
  EXPECT_THAT(ErrorOf([] { get_uri_for_process(3); }), HasSubstr("no line 3"));
  EXPECT_THAT(split("0,,2,", ','), ElementsAre("0", "", "2"));
  EXPECT_THAT(split("", ','), ElementsAre());
}

TEST(Numa, BindsAThreadToOneCore) {
  const size_t cpu = sched_getcpu();
  for (size_t node = 0; node < 64; ++node) {
    const std::vector<size_t> cpus = get_lcores_for_numa_node(node);
    const auto found = std::ranges::find(cpus, cpu);
    if (found == cpus.end()) continue;
    std::promise<void> bound;
    cpu_set_t set;
    std::thread thread([&set, ready = bound.get_future()] {
      ready.wait();
      sched_getaffinity(0, sizeof(set), &set);
    });
    bind_to_core(thread, node, found - cpus.begin());
    bound.set_value();
    thread.join();
    EXPECT_EQ(CPU_COUNT(&set), 1);
    EXPECT_TRUE(CPU_ISSET(cpu, &set));
    return;
  }
  FAIL() << "no node has CPU " << cpu;
}

TEST(Logger, PrintsUpToItsLevel) {
  testing::internal::CaptureStdout();
  ERPC_WARN("shown %d\n", 1);
  ERPC_INFO("hidden\n");
  EXPECT_THAT(testing::internal::GetCapturedStdout(), testing::EndsWith("WARN: shown 1\n"));
}

}  // namespace
}  // namespace erpc::test
