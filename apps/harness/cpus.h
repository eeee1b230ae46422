// Chooses CPUs, and pins threads to them.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace flit::apps {

// The CPUs on which the calling thread may run, in order.
std::vector<int> AllowedCpus();

// The same, starting from the one that --cpu names.
absl::StatusOr<std::vector<int>> AllowedCpusFrom(int first);

// Confines the calling thread, and those that it starts later.
absl::Status RunOnCpus(std::span<const int> cpus);

// Up to `count` allowed CPUs, on different physical cores as far as there are any.
std::vector<int> PickCpus(size_t count);

}  // namespace flit::apps
