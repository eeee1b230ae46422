#include "flit/apps/masstree/bench/local.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <latch>
#include <memory>
#include <memory_resource>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/btree_map.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/masstree/bench/dataset.h"
#include "flit/apps/masstree/tree/tree.h"
#include "flit/base/environment.h"

namespace flit::masstree::bench {
namespace {

// Long enough for one structure to have the caches to itself for most of it.
constexpr Duration kSlice = std::chrono::milliseconds(100);
constexpr uint64_t kBatch = 1024;
constexpr uint64_t kMostMapBytesPerKey = 80;

// Gives the map's nodes hugepages, as the tree's have. Only what is touched becomes resident.
class Arena {
 public:
  explicit Arena(size_t size)
      : bytes_(std::make_unique_for_overwrite<std::byte[]>(size)), resource_(bytes_.get(), size) {
    const size_t to_page = -reinterpret_cast<uintptr_t>(bytes_.get()) % sysconf(_SC_PAGESIZE);
    madvise(bytes_.get() + to_page, size - to_page, MADV_HUGEPAGE);
  }

  std::pmr::memory_resource* resource() { return &resource_; }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::pmr::monotonic_buffer_resource resource_;
};

using Map = absl::btree_map<std::string, Word, std::less<std::string>,
                            std::pmr::polymorphic_allocator<std::pair<const std::string, Word>>>;

double ResidentBytes() {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE));
}

// Gives how much each key added to the process's resident memory.
template <typename Put>
absl::StatusOr<double> FillWith(Put put, uint64_t keys) {
  apps::Progress progress("storing keys");
  const double before = ResidentBytes();
  for (uint64_t i = 0; i < keys; ++i) {
    const Word key = KeyOf(i);
    put(key.text(), TagOf(key.text()));
    if (i % kBatch != 0) continue;
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    progress.Show(static_cast<double>(i) / static_cast<double>(keys), "");
  }
  return (ResidentBytes() - before) / static_cast<double>(keys);
}

// `get` gives whether the key had its value.
template <typename Get>
absl::StatusOr<double> GetRate(Get get, uint64_t keys) {
  Random random(internal::RandomNumber());
  const Instant start = Instant::clock::now();
  for (uint64_t gets = kBatch;; gets += kBatch) {
    for (uint64_t i = 0; i < kBatch; ++i) {
      if (!get(KeyOf(random.Below(keys)).text())) return absl::DataLossError("a wrong value");
    }
    const std::chrono::duration<double> elapsed = Instant::clock::now() - start;
    if (elapsed >= kSlice) return static_cast<double>(gets) / elapsed.count();
  }
}

// The sum of the rates of two threads that start together.
absl::StatusOr<double> OnTwoThreads(const apps::Slice& slice, int other_cpu) {
  std::latch ready(2);
  absl::StatusOr<double> theirs;
  std::thread other([&] {
    const absl::Status pinned = apps::RunOnCpus({&other_cpu, 1});
    ready.arrive_and_wait();
    theirs = pinned.ok() ? slice(false) : pinned;
  });
  ready.arrive_and_wait();
  const absl::StatusOr<double> ours = slice(false);
  other.join();
  if (!ours.ok() || !theirs.ok()) return ours.ok() ? theirs : ours;
  return *ours + *theirs;
}

}  // namespace

absl::Status MeasureLocally(uint64_t keys, Duration duration, apps::Report& report) {
  const std::vector<int> cpus = apps::PickCpus(2);
  if (absl::Status status = apps::RunOnCpus({cpus.data(), 1}); !status.ok()) return status;
  Tree tree;
  const absl::StatusOr<double> tree_bytes =
      FillWith([&](std::string_view key, Word value) { tree.Put(key, value.text()); }, keys);
  if (!tree_bytes.ok()) return tree_bytes.status();
  Arena arena(keys * kMostMapBytesPerKey + (1 << 20));
  Map map(arena.resource());
  const absl::StatusOr<double> map_bytes =
      FillWith([&](std::string_view key, Word value) { map.emplace(key, value); }, keys);
  if (!map_bytes.ok()) return map_bytes.status();

  const auto from_tree = [&](std::string_view key) {
    bool right = false;
    tree.Get(key, [&](std::string_view value) { right = IsValueOf(key, value); });
    return right;
  };
  const auto from_map = [&](std::string_view key) {
    const auto found = map.find(absl::string_view(key.data(), key.size()));
    return found != map.end() && IsValueOf(key, found->second.text());
  };
  const apps::Slice one_thread = [&](bool) { return GetRate(from_tree, keys); };
  const absl::StatusOr<apps::Comparison> against_map = apps::Compare(
      apps::Lasting(duration / 2), one_thread, [&](bool) { return GetRate(from_map, keys); });
  if (!against_map.ok()) return against_map.status();
  report.Set("bytes_per_entry", *tree_bytes);
  report.Set("gets_per_s", against_map->subject);
  report.Set("btree_map.bytes_per_entry", *map_bytes);
  report.Set("btree_map.gets_per_s", against_map->baseline);
  report.Set("ratio_to_btree_map", against_map->ratio);
  if (cpus.size() < 2) return absl::OkStatus();

  const absl::StatusOr<apps::Comparison> scaling = apps::Compare(
      apps::Lasting(duration / 2), [&](bool) { return OnTwoThreads(one_thread, cpus[1]); },
      one_thread);
  if (!scaling.ok()) return scaling.status();
  report.Set("two_threads.gets_per_s", scaling->subject);
  report.Set("two_threads.ratio_to_one", scaling->ratio);
  return absl::OkStatus();
}

}  // namespace flit::masstree::bench
