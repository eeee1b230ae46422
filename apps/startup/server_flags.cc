#include "flit/apps/startup/server_flags.h"

#include <sched.h>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/server_output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/cpus.h"

namespace flit::apps {

void ServerFlags::AddTo(Command& command, uint16_t port) {
  default_port = port;
  const std::string usual = port == 0 ? "at its own address" : absl::StrCat("127.0.0.1:", port);
  command.Address("--listen", listen,
                  absl::StrCat("Where to listen, if not ", usual, "; port 0 picks one"));
  command.Option("--cpu", "N", "", "The CPU of the first dispatch thread",
                 [this](std::string_view text) {
                   const absl::StatusOr<uint64_t> number = ParseCount(text);
                   if (!number.ok()) return number.status();
                   if (*number >= CPU_SETSIZE) {
                     return absl::InvalidArgumentError(
                         absl::StrCat("'", *number, "' is over the limit of ", CPU_SETSIZE - 1));
                   }
                   cpu = static_cast<int>(*number);
                   return absl::OkStatus();
                 });
  command.Flag("--busy-poll", busy_poll, "Never sleep");
  command.Time("--spin", spin, Duration::zero(), "How long to poll before sleeping");
  command.Exclusive("--busy-poll", "--spin");
  command.Flag("--json", json, "Print the final report as one JSON object");
  transport.AddTo(command);
}

absl::StatusOr<EndpointOptions> ServerFlags::Prepare() const {
  absl::StatusOr<std::string> address = transport.PrepareServer(listen, default_port);
  if (!address.ok()) return address.status();
  EndpointOptions options = transport.Options();
  options.listen = *std::move(address);
  options.spin = busy_poll ? kForever : spin;
  return options;
}

absl::StatusOr<EndpointOptions> ServerFlags::PrepareThisThread() const {
  CatchStopSignals();
  if (absl::Status status = QueueOutput(); !status.ok()) return status;
  absl::StatusOr<EndpointOptions> options = Prepare();
  if (!options.ok() || !cpu) return options;
  if (absl::Status status = RunOnCpus({&*cpu, 1}); !status.ok()) return status;
  return options;
}

}  // namespace flit::apps
