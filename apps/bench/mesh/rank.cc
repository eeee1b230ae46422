#include "flit/apps/bench/mesh/rank.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
};

// Slurm's come last, since mpirun's processes inherit them inside an allocation.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

absl::StatusOr<uint64_t> ReadVariable(const char* name) {
  const absl::StatusOr<uint64_t> number = apps::ParseCount(secure_getenv(name));
  if (number.ok()) return *number;
  return apps::UsageError(absl::StrCat(name, ": ", number.status().message()));
}

absl::StatusOr<uint64_t> RankFromLauncher(size_t ranks) {
  for (const Launcher& launcher : kLaunchers) {
    if (secure_getenv(launcher.rank) == nullptr) continue;
    const absl::StatusOr<uint64_t> started =
        secure_getenv(launcher.size) != nullptr ? ReadVariable(launcher.size) : ranks;
    if (!started.ok()) return started.status();
    if (*started == ranks) return ReadVariable(launcher.rank);
    return apps::UsageError(absl::StrCat("the launcher started ", *started,
                                         " ranks, and --hosts lists ", ranks,
                                         "; give each of its lines slots=N"));
  }
  return apps::UsageError("give --rank, or start each process with mpirun or srun");
}

}  // namespace

absl::StatusOr<size_t> FindRank(std::optional<uint64_t> given, size_t ranks) {
  const absl::StatusOr<uint64_t> rank = given ? *given : RankFromLauncher(ranks);
  if (!rank.ok()) return rank.status();
  if (*rank < ranks) return *rank;
  return apps::UsageError(
      absl::StrCat("there is no rank ", *rank, ": --hosts lists ranks 0 to ", ranks - 1));
}

}  // namespace flit::bench
