// Runs a demo as a list of scenes, each of which checks the claims that it prints.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/disk/temporary_directory.h"

namespace flit::apps {

// Gives a directory, on a disk if there is one, and keeps signals from ending the process before it
// has removed that.
absl::StatusOr<TemporaryDirectory> PrepareDemo(const std::string& name);

struct Scene {
  std::string title;
  std::function<absl::Status()> play;
};

// Prints each scene's title and plays it, until one fails.
absl::Status Narrate(const std::vector<Scene>& scenes);

// Prints `claim`, if the operation that it is about succeeded and it `holds`.
absl::Status Show(const absl::Status& outcome, bool holds, const std::string& claim);

}  // namespace flit::apps
