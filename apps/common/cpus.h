#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"

namespace flit::apps {

// The CPUs on which the calling thread may run, in order.
std::vector<int> AllowedCpus();

// Confines the calling thread, and those that it starts later.
absl::Status RunOnCpus(std::span<const int> cpus);

// Up to `count` allowed CPUs, on different physical cores as far as there are any.
std::vector<int> PickCpus(size_t count);

}  // namespace flit::apps
