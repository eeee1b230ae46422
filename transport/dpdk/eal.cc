#include "flit/transport/dpdk/eal.h"

#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/base/fork.h"
#include "flit/base/signals_blocked.h"
#include "flit/transport/dpdk/eal_log.h"
#include "flit/transport/dpdk/host_setup.h"

namespace flit::internal {
namespace {

// A process can try to start the EAL only once, because a failure leaves DPDK half set up.
struct Attempt {
  std::vector<std::string> arguments;
  absl::Status result;
  std::string tolerated_errors;
  // DPDK reorders these, and keeps pointers into them.
  std::vector<std::string> strings;
  std::vector<char*> argv;
  ForkWatch fork;
};

Attempt* only_attempt = nullptr;

// Returns rte_errno, or 0.
int CallEalInit(std::vector<char*>& argv) {
  // The EAL pins its caller, and its threads would take signals that the application waits for.
  cpu_set_t affinity;
  const bool known = pthread_getaffinity_np(pthread_self(), sizeof(affinity), &affinity) == 0;
  const SignalsBlocked blocked;

  const bool started = rte_eal_init(static_cast<int>(argv.size()) - 1, argv.data()) >= 0;
  const int error = started ? 0 : (rte_errno != 0 ? rte_errno : EIO);

  if (known) pthread_setaffinity_np(pthread_self(), sizeof(affinity), &affinity);
  return error;
}

// By default the EAL takes an lcore, and starts a thread, for every CPU. With 128 of them that
// would leave no lcore for Flit's threads.
void AskForOneLcore(std::vector<std::string>& arguments) {
  const auto is_about_lcores = [](const std::string& argument) {
    return std::ranges::any_of(std::array{"-l", "-c", "-s", "-S", "--lcores", "--main-lcore"},
                               [&](const char* option) { return argument.starts_with(option); });
  };
  if (std::ranges::none_of(arguments, is_about_lcores))
    arguments.insert(arguments.begin(), absl::StrCat("--lcores=0@", std::max(sched_getcpu(), 0)));
}

absl::Status Initialize(Attempt& attempt) {
  attempt.strings = attempt.arguments;
  AskForOneLcore(attempt.strings);
  attempt.strings.insert(attempt.strings.begin(), "flit");
  for (std::string& argument : attempt.strings) attempt.argv.push_back(argument.data());
  attempt.argv.push_back(nullptr);

  RedirectDpdkLog(std::ranges::any_of(attempt.arguments, [](const std::string& argument) {
    return absl::StartsWith(argument, "--log-level");
  }));
  const DpdkErrorCapture errors;
  DivertedOutput output;
  const int error = CallEalInit(attempt.argv);
  if (error == 0) {
    output.Replay();
    attempt.tolerated_errors = errors.Summary("");
    return absl::OkStatus();
  }

  // Only getopt, which bypasses the log, names an unknown option.
  const std::string printed = output.TakeErrors();
  const std::string cause =
      absl::StrContains(printed, "option") ? printed : errors.Summary(rte_strerror(error));
  constexpr uint64_t kAmpleMebibytes = 512;
  const bool memory = absl::StrContains(absl::AsciiStrToLower(cause), "huge") ||
                      absl::StrContains(cause, "memory") || absl::StrContains(cause, "malloc");
  std::string advice = memory ? HugepageAdvice(kAmpleMebibytes) : "";
  if (advice.empty() && error != EINVAL) advice = DeviceAdvice(attempt.arguments, "");
  return absl::Status(
      error == EINVAL || error == ENODEV ? absl::StatusCode::kInvalidArgument
                                         : absl::StatusCode::kFailedPrecondition,
      absl::StrCat("cannot start DPDK with EAL arguments \"", absl::StrJoin(attempt.arguments, " "),
                   "\": ", cause, advice.empty() ? "" : "; ", advice));
}

class ThreadRegistration {
 public:
  ThreadRegistration() : registered_(rte_thread_register() == 0) {
    static std::atomic<bool> has_said = false;
    if (registered_ || has_said.exchange(true)) return;
    RTE_LOG(ERR, USER1,
            "a thread of Flit's got no lcore, and so is slower; give the EAL fewer with -l\n");
  }
  ~ThreadRegistration() {
    if (registered_) rte_thread_unregister();
  }

 private:
  bool registered_;
};

}  // namespace

absl::Status StartEal(const std::vector<std::string>& arguments) {
  if (only_attempt != nullptr && only_attempt->fork.inherited()) return DpdkWasInherited();
  if (only_attempt == nullptr && rte_lcore_count() == 0) {
    if (std::ranges::count(arguments, "-h") + std::ranges::count(arguments, "--help") > 0) {
      return absl::InvalidArgumentError("the EAL argument --help would end the process");
    }
    only_attempt = new Attempt{.arguments = arguments};
    only_attempt->result = Initialize(*only_attempt);
  }
  if (only_attempt != nullptr && !only_attempt->result.ok()) return only_attempt->result;
  if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
    return absl::FailedPreconditionError(
        "this is a secondary process of DPDK, which cannot start a port; give it a device and a "
        "--file-prefix of its own");
  }
  if (arguments.empty() || (only_attempt != nullptr && arguments == only_attempt->arguments)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "DPDK has already been started, so these EAL arguments cannot take effect; give none");
}

absl::Status DpdkWasInherited() {
  return absl::FailedPreconditionError(
      "DPDK was started before fork(), and its ports stay the parent's; start it after forking");
}

std::string ToleratedEalErrors() {
  return only_attempt != nullptr ? only_attempt->tolerated_errors : "";
}

void RegisterThread() { thread_local const ThreadRegistration registration; }

}  // namespace flit::internal
