// Starts another program and collects its output.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/time.h"

namespace flit::apps {

// The path of the running program, for starting another copy.
std::string OwnExecutable();

// The child is killed when this object is destroyed, or the thread that started it ends. It has its
// own process group, so that Ctrl-C reaches only the parent, which can then stop it cleanly.
class ChildProcess {
 public:
  // `command[0]` is the path of the program. No shell is involved.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      const std::vector<std::string>& command);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Collects output, waiting up to `max_wait` for some. Returns whether the child is still running.
  // A child that writes much blocks unless this is called now and then.
  bool Poll(Duration max_wait = {});

  // Waits for the end, and gives outcome(). After `timeout`, kills the child instead.
  absl::Status Wait(Duration timeout);

  void Signal(int number);

  // Once it has ended: OK for exit status 0, or else how it ended and its last line on stderr.
  absl::Status outcome() const;
  // Once it has ended: as a shell would give it, so 128 plus the number of a fatal signal.
  int exit_status() const;

  pid_t pid() const { return pid_; }
  const std::string& output() const { return output_.text; }
  const std::string& errors() const { return errors_.text; }

 private:
  struct Stream {
    void Read();

    internal::UniqueFd pipe;
    std::string text;
  };

  ChildProcess() = default;
  void Kill();

  pid_t pid_ = -1;
  std::optional<int> wait_status_;
  Stream output_;
  Stream errors_;
};

}  // namespace flit::apps
