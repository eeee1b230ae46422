#include "flit/apps/bench/server_flags.h"

#include <sched.h>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/endpoint_options.h"
#include "flit/apps/bench/methods.h"

namespace flit::bench {

void ServerFlags::AddTo(apps::Command& command) {
  command.Address(
      "--listen", listen,
      absl::StrCat("Where to listen, if not 127.0.0.1:", kDefaultPort, "; port 0 picks one"));
  command.Count("--cpu", cpu, 0, CPU_SETSIZE - 1, "The CPU of the first dispatch thread");
  command.Flag("--busy-poll", busy_poll, "Never sleep");
  command.Time("--spin", spin, Duration::zero(), "How long to poll before sleeping");
  command.Exclusive("--busy-poll", "--spin");
  command.Flag("--json", json, "Print the final report as one JSON object");
  transport.AddTo(command);
}

absl::StatusOr<EndpointOptions> ServerFlags::Prepare(size_t max_message_bytes, double drop) const {
  absl::StatusOr<std::string> address = transport.PrepareServer(listen, kDefaultPort);
  if (!address.ok()) return address.status();
  EndpointOptions options = BenchEndpointOptions(transport, max_message_bytes, drop);
  options.listen = *std::move(address);
  options.spin = busy_poll ? kForever : spin;
  return options;
}

absl::StatusOr<EndpointOptions> ServerFlags::PrepareThisThread() const {
  absl::StatusOr<EndpointOptions> options = Prepare(Limits().max_message_bytes, /*drop=*/0);
  if (!options.ok()) return options;
  const int own_cpu = static_cast<int>(cpu);
  if (absl::Status status = apps::RunOnCpus({&own_cpu, 1}); !status.ok()) return status;
  return options;
}

}  // namespace flit::bench
