#include "flit/apps/bench/calls/measurement.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::bench {
namespace {

constexpr Duration kLongestWarmUp = std::chrono::milliseconds(100);
// Short enough that the machine is in much the same state for both slices of a pair.
constexpr Duration kLongestSlice = std::chrono::milliseconds(20);
// The warm-up and each slice take at most this fraction (1/N) of a short run.
constexpr int kPartsOfRun = 10;

double CallsPerPacket(const Tally& tally) {
  return static_cast<double>(tally.completed) /
         static_cast<double>(std::max<uint64_t>(tally.packets_sent, 1));
}

void NestIfRun(const std::string& key, const Series& series, apps::Report& report) {
  if (series.total().completed == 0) return;
  apps::Report nested;
  series.WriteTo(nested);
  report.Nest(key, nested);
}

}  // namespace

Measurement::Measurement(Benchmark benchmark, const Workload& workload, const RunLength& length)
    : benchmark_(benchmark),
      timed_(workload.timed || benchmark == Benchmark::kLatency),
      length_(length),
      flit_(benchmark, workload.size),
      floor_(benchmark, workload.size),
      unbatched_(benchmark, workload.size) {}

absl::Status Measurement::Run(CallLoop& loop, FloorClient* floor) {
  const bool counted = length_.count != 0;
  const Instant end = counted ? kNever : Instant::clock::now() + length_.duration;
  const Duration warm_up =
      counted ? kLongestWarmUp : std::min(kLongestWarmUp, length_.duration / kPartsOfRun);
  absl::Status floor_status;
  if (benchmark_ == Benchmark::kLoad) {
    apps::Histogram discarded;
    flit_.AddWarmUp(loop.Offer(warm_up, discarded));
    RunFlit(loop, length_.duration - warm_up);
  } else {
    flit_.AddWarmUp(loop.Run(warm_up, counted ? length_.count / kPartsOfRun : UINT64_MAX, nullptr));
    if (floor != nullptr) {
      floor_status = Interleave(loop, *floor, end);
    } else {
      // A warm-up can overrun, since it waits for a whole window of calls.
      RunFlit(loop, counted ? kForever : length_.duration - warm_up);
    }
  }

  absl::Status status = loop.first_error();
  status.Update(floor_status);
  if (const uint64_t corrupt = flit_.total().corrupt; corrupt != 0) {
    status.Update(absl::DataLossError(absl::StrCat(corrupt, " calls were corrupt")));
  }
  if (floor_.total().corrupt + unbatched_.total().corrupt != 0) {
    status.Update(absl::DataLossError("the bare device delivered corrupt messages"));
  }
  return status;
}

absl::Status Measurement::Interleave(CallLoop& loop, FloorClient& floor, Instant end) {
  bool warm = false;
  do {
    const Tally flit = RunFlit(loop, SliceLength());
    if (loop.halted()) break;
    absl::Status status;
    if (!std::exchange(warm, true)) status = RunFloors(floor, flit, /*warm_up=*/true);
    if (status.ok()) status = RunFloors(floor, flit, /*warm_up=*/false);
    if (!status.ok()) return status;
  } while (CallsLeft(loop) != 0 && Instant::clock::now() < end);
  return absl::OkStatus();
}

absl::Status Measurement::RunFloors(FloorClient& floor, const Tally& flit, bool warm_up) {
  const auto run = [&](Series& series, double calls_per_packet) {
    apps::Histogram latencies;
    const absl::StatusOr<Tally> tally =
        floor.Run(packet_bytes_, calls_per_packet, SliceLength(),
                  benchmark_ == Benchmark::kLatency ? &latencies : nullptr);
    if (tally.ok()) warm_up ? series.AddWarmUp(*tally) : series.AddSlice(*tally, latencies);
    return tally.status();
  };
  const absl::Status status = run(floor_, CallsPerPacket(flit));
  return status.ok() && benchmark_ == Benchmark::kRate ? run(unbatched_, 1) : status;
}

Tally Measurement::RunFlit(CallLoop& loop, Duration length) {
  apps::Histogram latencies;
  const Tally tally = benchmark_ == Benchmark::kLoad
                          ? loop.Offer(length, latencies)
                          : loop.Run(length, CallsLeft(loop), timed_ ? &latencies : nullptr);
  flit_.AddSlice(tally, latencies);
  packet_bytes_ = loop.packet_bytes();
  return tally;
}

uint64_t Measurement::CallsLeft(const CallLoop& loop) const {
  return length_.count == 0 ? UINT64_MAX : length_.count - loop.started();
}

Duration Measurement::SliceLength() const {
  return std::min(kLongestSlice, length_.duration / kPartsOfRun);
}

void Measurement::WriteTo(apps::Report& report) const {
  flit_.WriteTo(report);
  report.Set("packets_sent", flit_.total().packets_sent);
  report.Set("packet_bytes", packet_bytes_);
  if (const Tally& total = flit_.total(); benchmark_ == Benchmark::kRate) {
    report.Set("calls_per_packet", CallsPerPacket(total));
    report.Set("packets_per_call",
               static_cast<double>(total.packets_sent + total.packets_received) /
                   static_cast<double>(std::max<uint64_t>(total.completed, 1)));
  }
  NestIfRun("floor", floor_, report);
  NestIfRun("unbatched", unbatched_, report);
  flit_.WriteRatio("ratio_to_floor", floor_, report);
  flit_.WriteRatio("ratio_to_unbatched", unbatched_, report);
}

}  // namespace flit::bench
