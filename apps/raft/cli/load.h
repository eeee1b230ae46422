// The operations that `flit-raft bench` sends.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "flit/apps/harness/comparison.h"
#include "flit/apps/raft/client/client.h"

namespace flit::raft::cli {

struct Workload {
  absl::Status Check() const;

  uint64_t key_size = 16;
  uint64_t value_size = 64;
  uint64_t keys = 1'000'000;
  uint64_t window = 1;
  double reads = 0;
  Duration duration = std::chrono::seconds(3);
  uint64_t count = 0;  // If it is not zero, it replaces the duration.
};

// A benchmark's operations. A value depends only on its key and size, so it can be checked whatever
// order the writes took. No method returns with an operation under way, and after a failure none is
// started.
class Load {
 public:
  // `poll` makes progress, and may return without any.
  Load(const Workload& workload, Client& client, std::function<void()> poll);

  // One PUT that is not measured, which finds the leader and opens a session.
  absl::Status Begin();
  // For a run that starts now.
  apps::FractionDone FractionDone() const;

  // Keeps the window full until the run is over or a stop is requested, and shows progress.
  absl::Status RunAll();
  // The same for `length` at most. Gives the median time of an operation, in microseconds.
  absl::StatusOr<double> RunSlice(Duration length);

  // DATA_LOSS unless the latest keys written hold their values.
  absl::Status ReadBack();

  void Describe(apps::Report& report) const;
  // The bytes of a PUT's request.
  std::string SampleRequest();

 private:
  void Run(Duration length, const std::function<void()>& wait);
  void StartOne(Instant now);
  void Finish(Instant start, const absl::Status& status);
  void Put(uint64_t number, Client::Done done);
  void Get(uint64_t number, Client::Done done);
  std::string_view KeyOf(uint64_t number);
  std::string_view ValueOf(uint64_t number);

  const Workload workload_;
  Client& client_;
  const std::function<void()> poll_;
  std::mt19937_64 random_{std::random_device()()};
  std::string key_;
  std::string value_;
  std::vector<uint64_t> written_;  // A ring of keys whose PUTs were acknowledged.

  Instant end_;
  uint64_t started_ = 0;
  uint64_t under_way_ = 0;
  uint64_t puts_ = 0;
  uint64_t failed_ = 0;
  Duration elapsed_ = {};
  apps::Histogram times_;
  std::vector<double>* slice_times_ = nullptr;
  absl::Status status_;
};

}  // namespace flit::raft::cli
