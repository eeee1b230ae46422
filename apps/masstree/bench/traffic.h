// Drives a workload against a server.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/histogram.h"
#include "flit/apps/masstree/bench/mix.h"
#include "flit/apps/masstree/bench/versions.h"
#include "flit/apps/masstree/client.h"

namespace flit::masstree::bench {

struct Workload {
  Mix mix;
  uint64_t keys = 1'000'000;
  uint64_t value_size = kWordBytes;
  uint64_t window = 2;
  uint64_t seed = 1;
  bool only_writer = false;  // No other client writes, so a stale value can be detected.
};

// Keeps a window of operations in flight to a store that has been filled, and checks every answer:
// a value must be its key's, and a scan must be in order and miss none of the workload's keys.
class Traffic {
 public:
  // The window is divided among the clients.
  Traffic(const Workload& workload, Endpoint& endpoint, std::span<Client> clients);

  // Ends early at the first failure; DATA_LOSS is a wrong answer. Each run forgets the one before.
  absl::Status Run(Duration duration);

  void Describe(apps::Report& report) const;

 private:
  // One place in the window.
  struct Slot {
    Client* client = nullptr;
    Operation operation;
    Instant started;
    std::optional<uint32_t> version;  // Known when a GET started.
    // The rest is for scans.
    size_t expected = 0;  // The index in `sorted_keys_` of the next that must come.
    uint64_t least = 0;   // What the next key, as a number, must reach.
    uint64_t pairs = 0;
  };

  void Start(Slot& slot, Instant now);
  void StartGet(Slot& slot);
  void StartPut(Slot& slot);
  void StartScan(Slot& slot);
  bool CheckPage(Slot& slot, std::span<const Pair> pairs);
  void Finish(Slot& slot, apps::Histogram& times);
  void Wrong(const Slot& slot, std::string_view what);

  Workload workload_;
  Endpoint& endpoint_;
  Chooser chooser_;
  std::vector<uint64_t> sorted_keys_;  // Only if there are scans.
  std::vector<Slot> slots_;
  std::string value_;
  Versions versions_;

  absl::Status status_;
  size_t in_flight_ = 0;
  Instant end_;
  Duration elapsed_ = {};
  apps::Histogram gets_, puts_, scans_;
};

}  // namespace flit::masstree::bench
