#include "flit/apps/pm/cli/benchmarks.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/plain_call.h"

namespace flit::pm::cli {
namespace {

// Long enough for many syncs, so that filling and emptying the window count for little.
constexpr Duration kAppendSlice = std::chrono::milliseconds(100);

Instant Now() { return Instant::clock::now(); }

// Bytes that differ from one number to the next.
class Payloads {
 public:
  explicit Payloads(size_t size) : bytes_(size, 'p') {}

  std::string_view Numbered(uint64_t number) {
    std::memcpy(bytes_.data(), &number, std::min(sizeof(number), bytes_.size()));
    return bytes_;
  }

 private:
  std::string bytes_;
};

class Appends {
 public:
  Appends(Endpoint& endpoint, Log& log, size_t size)
      : endpoint_(endpoint), log_(log), size_(size), payloads_(size) {}

  // Gives appends a second. Reading them back and trimming them come after the clock has stopped.
  absl::StatusOr<double> RunSlice(uint64_t window) {
    if (absl::Status status = log_.CheckRoom(size_); !status.ok()) return status;
    const uint64_t first = started_;
    const Instant start = Now();
    end_ = start + kAppendSlice;
    for (uint64_t i = 0; i < window; ++i) StartOne();
    while (finished_ < started_) endpoint_.RunOnce();
    const std::chrono::duration<double> elapsed = Now() - start;
    if (status_.ok()) status_ = ReadBack(first);
    if (status_.ok()) status_ = log_.Trim(log_.end());
    if (!status_.ok()) return status_;
    return static_cast<double>(finished_ - first) / elapsed.count();
  }

  uint64_t finished() const { return finished_; }

 private:
  void StartOne() {
    if (!status_.ok() || !log_.CheckRoom(size_).ok()) return;
    log_.Append(payloads_.Numbered(started_++), [this](absl::StatusOr<uint64_t> position) {
      ++finished_;
      status_.Update(position.status());
      if (Now() < end_) StartOne();
    });
  }

  absl::Status ReadBack(uint64_t number) {
    for (uint64_t position = log_.begin(); number < finished_;) {
      const absl::StatusOr<LogPage> page = log_.Read(position);
      if (!page.ok()) return page.status();
      if (page->records.empty()) return absl::DataLossError("the log lacks acknowledged records");
      for (const LogRecord& record : page->records) {
        if (record.bytes == payloads_.Numbered(number++)) continue;
        return absl::DataLossError(absl::StrCat("the record at ", record.position, " is wrong"));
      }
      position = page->next;
    }
    return absl::OkStatus();
  }

  Endpoint& endpoint_;
  Log& log_;
  size_t size_;
  Payloads payloads_;
  Instant end_;
  uint64_t started_ = 0;
  uint64_t finished_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status MeasureWrites(const Workload& workload, Region& region, Session& session,
                           apps::Report& report) {
  const Range range = region.info().range;
  const std::span<std::byte> image = region.image();
  Payloads payloads(workload.size);
  uint64_t number = 0;
  uint64_t at = 0;
  const auto write = [&] {
    if (at + workload.size > range.length) at = 0;
    std::memcpy(&image[at], payloads.Numbered(++number).data(), workload.size);
    const absl::Status flushed = region.Flush({range.offset + at, workload.size});
    at += workload.size;
    return flushed.ok() ? region.Drain() : flushed;
  };
  const auto call = [&] {
    return session.CallBlocking(apps::kPlainCall, session.Copy(payloads.Numbered(++number)))
        .status();
  };

  apps::Histogram writes, calls;
  const absl::StatusOr<apps::Comparison> times = apps::Compare(
      apps::Lasting(workload.duration), apps::Timed(writes, write), apps::Timed(calls, call));
  if (!times.ok()) return times.status();
  apps::Describe(writes, "", report);
  apps::Describe(calls, "plain_call.", report);
  report.Set("ratio_to_plain_call", times->ratio);
  return region.Verify(range, Crc32c(image));
}

absl::Status MeasureAppends(const Workload& workload, Endpoint& endpoint, Log& log,
                            apps::Report& report) {
  Appends appends(endpoint, log, workload.size);
  const absl::StatusOr<apps::Comparison> rates = apps::Compare(
      apps::Lasting(workload.duration), [&](bool) { return appends.RunSlice(workload.window); },
      [&](bool) { return appends.RunSlice(1); });
  if (!rates.ok()) return rates.status();
  report.Set("window", workload.window);
  report.Set("completed", appends.finished());
  report.Set("appends_per_s", rates->subject);
  report.Set("one_at_a_time_per_s", rates->baseline);
  report.Set("ratio", rates->ratio);
  return absl::OkStatus();
}

}  // namespace flit::pm::cli
