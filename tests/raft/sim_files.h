// A simulated directory that keeps only what was synced. It outlives the nodes that use it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/raft/storage/directory.h"
#include "flit/apps/support/background.h"
#include "flit/rpc/endpoint.h"
#include "flit/tests/sim/dice.h"

namespace flit::testing {

class SimFiles {
 public:
  struct Contents {
    std::string cached;
    std::string durable;
  };

  std::unique_ptr<raft::Directory> Open();
  // Does each job at the end of a random time of up to `slowest`.
  std::unique_ptr<apps::Background> NewBackground(Endpoint& endpoint, Dice& dice, Duration slowest);

  // Lets the jobs that are under way get some of the way, as when their process dies.
  void Interrupt(Dice& dice);
  // What was not synced is lost, kept, or torn by sector.
  void CutPower(Dice& dice);
  void Wipe();

  size_t bytes() const;

  std::map<std::string, std::shared_ptr<Contents>> files;
  // Every change fails once this many more have been made.
  uint64_t steps_left = UINT64_MAX;
  uint64_t fingerprint = 1;  // Of every file. Changing it makes them all copies.
  bool ignores_syncs = false;
  uint64_t syncs = 0;
  Duration delay = {};  // Added to every job.
  // The jobs of that thread wait while it is set.
  bool log_stalled = false;
  bool snapshots_stalled = false;

 private:
  class File;
  class Directory;
  class Background;

  absl::Status Step();

  std::map<std::string, std::shared_ptr<Contents>> durable_files_;
  std::vector<Background*> backgrounds_;
};

}  // namespace flit::testing
