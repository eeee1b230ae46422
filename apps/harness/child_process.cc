#include "flit/apps/harness/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

constexpr size_t kMostKeptBytes = 16 << 20;

struct Pipe {
  internal::UniqueFd read;
  internal::UniqueFd write;
};

bool Open(Pipe& pipe) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  pipe = {internal::UniqueFd(ends[0]), internal::UniqueFd(ends[1])};
  return true;
}

// Runs between fork and exec, where a process with threads may only make system calls.
[[noreturn]] void Become(char* const* argv, pid_t parent, int output, int errors, int failure) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // The parent died before the line above.
  setpgid(0, 0);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  execv(argv[0], argv);
  const int number = errno;
  [[maybe_unused]] const ssize_t written = write(failure, &number, sizeof(number));
  _exit(127);
}

std::string LastLine(const std::string& text) {
  const std::string trimmed(absl::StripTrailingAsciiWhitespace(text));
  return trimmed.substr(trimmed.rfind('\n') + 1);
}

}  // namespace

std::string OwnExecutable() {
  // The link is resolved, because a child started through it would be listed as "exe".
  constexpr char kLink[] = "/proc/self/exe";
  char path[PATH_MAX] = {};
  const bool usable = readlink(kLink, path, sizeof(path) - 1) > 0 && access(path, X_OK) == 0;
  return usable ? path : kLink;
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    const std::vector<std::string>& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  Pipe output, errors, failure;
  if (!Open(output) || !Open(errors) || !Open(failure)) return SystemError("cannot make a pipe");
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start a process");
  if (pid == 0) {
    Become(argv.data(), parent, output.write.get(), errors.write.get(), failure.write.get());
  }

  std::unique_ptr<ChildProcess> child(new ChildProcess);
  child->pid_ = pid;
  fcntl(output.read.get(), F_SETFL, O_NONBLOCK);
  fcntl(errors.read.get(), F_SETFL, O_NONBLOCK);
  child->output_.pipe = std::move(output.read);
  child->errors_.pipe = std::move(errors.read);

  // A successful exec closes this pipe with nothing in it.
  failure.write = internal::UniqueFd();
  int number = 0;
  if (read(failure.read.get(), &number, sizeof(number)) == sizeof(number)) {
    errno = number;
    return SystemError("cannot run " + command[0]);
  }
  return child;
}

ChildProcess::~ChildProcess() { Kill(); }

void ChildProcess::Stream::Read() {
  while (pipe.valid()) {
    char chunk[4096];
    const ssize_t bytes = read(pipe.get(), chunk, sizeof(chunk));
    if (bytes < 0) return;
    if (bytes == 0) pipe = internal::UniqueFd();
    text.append(chunk, static_cast<size_t>(bytes));
    if (text.size() > kMostKeptBytes) text.erase(0, kMostKeptBytes / 2);
  }
}

bool ChildProcess::Poll(Duration max_wait) {
  if (wait_status_.has_value()) return false;
  // Once both pipes are closed nothing wakes the poll, and the child is about to exit, so wait
  // less.
  const std::chrono::milliseconds nap(output_.pipe.valid() || errors_.pipe.valid() ? 100 : 1);
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Duration>(max_wait, Duration::zero(), nap));
  pollfd pipes[] = {{output_.pipe.get(), POLLIN, 0}, {errors_.pipe.get(), POLLIN, 0}};
  poll(pipes, 2, static_cast<int>(wait.count()));

  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == pid_) wait_status_ = status;
  output_.Read();
  errors_.Read();
  return !wait_status_.has_value();
}

absl::Status ChildProcess::Wait(Duration timeout) {
  const Instant start = Instant::clock::now();
  while (Poll(timeout)) {
    if (Instant::clock::now() - start >= timeout) {
      Kill();
      return absl::DeadlineExceededError(
          absl::StrCat("was killed, because it did not end within ", FormatTime(timeout)));
    }
  }
  return outcome();
}

void ChildProcess::Signal(int number) {
  if (!wait_status_.has_value()) kill(pid_, number);
}

void ChildProcess::Kill() {
  if (wait_status_.has_value()) return;
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  wait_status_ = status;
}

int ChildProcess::exit_status() const {
  const int status = *wait_status_;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

absl::Status ChildProcess::outcome() const {
  if (exit_status() == 0) return absl::OkStatus();
  if (const int status = *wait_status_; WIFSIGNALED(status)) {
    return absl::AbortedError(
        absl::StrCat("died of signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)), ")"));
  }
  const std::string reason = LastLine(errors());
  return absl::AbortedError(
      absl::StrCat("exited with status ", exit_status(), reason.empty() ? "" : ": ", reason));
}

}  // namespace flit::apps
