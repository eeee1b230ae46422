// A simulated disk that keeps only what was flushed. It outlives the servers that use it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "flit/apps/pm/server/medium.h"
#include "flit/apps/support/background.h"
#include "flit/tests/sim/dice.h"

namespace flit::testing {

class SimDisk {
 public:
  SimDisk(uint64_t region_bytes, pm::Durability durability);

  std::unique_ptr<pm::internal::Medium> Open();
  // Takes up to `slowest` for each job. A sync covers what was written before it began, and holds
  // only once it has ended.
  std::unique_ptr<apps::Background> NewBackground(Endpoint& endpoint, Dice& dice, Duration slowest);

  // What was not flushed is lost, kept, or torn by sector or by word.
  void CutPower(Dice& dice);

  std::string cached;
  std::string durable;
  bool ignores_flushes = false;
  absl::Status sync_error;

 private:
  class Medium;
  class Background;

  const pm::Durability durability_;
  std::optional<std::string> syncing_;
};

}  // namespace flit::testing
