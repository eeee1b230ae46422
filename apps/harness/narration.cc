#include "flit/apps/harness/narration.h"

#include <csignal>

#include "flit/apps/cli/output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {

absl::StatusOr<TemporaryDirectory> PrepareDemo(const std::string& name) {
  CatchStopSignals();
  std::signal(SIGPIPE, SIG_IGN);
  absl::StatusOr<TemporaryDirectory> directory = TemporaryDirectory::CreateOnDisk(name);
  if (directory.ok()) return directory;
  return TemporaryDirectory::Create(name);
}

absl::Status Narrate(const std::vector<Scene>& scenes) {
  for (const Scene& scene : scenes) {
    if (absl::Status status = Emit(scene.title + "\n"); !status.ok()) return status;
    if (absl::Status status = scene.play(); !status.ok()) return WithContext(scene.title, status);
  }
  return Emit("Every claim above was checked.\n");
}

absl::Status Show(const absl::Status& outcome, bool holds, const std::string& claim) {
  if (StopRequested()) return absl::CancelledError("interrupted");
  if (!outcome.ok()) return outcome;
  return holds ? Emit("  " + claim + "\n") : absl::InternalError("this proved false: " + claim);
}

}  // namespace flit::apps
