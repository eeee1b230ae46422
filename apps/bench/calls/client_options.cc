#include "flit/apps/bench/calls/client_options.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/floor_service.h"
#include "flit/apps/bench/calls/many_hosts.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

// With --verify, every call in flight has a payload of its own.
constexpr uint64_t kMostVerifiedBytes = uint64_t{2} << 30;

}  // namespace

void ClientOptions::AddConnectFlag(apps::Command& command, const std::string& help) {
  command.Option("--connect", "HOST:PORT[,...]", "", help, [this](std::string_view text) {
    connect = text;
    std::vector<std::string> addresses;
    absl::Status status = apps::ParseServers(text, addresses);
    if (addresses.size() <= kMostRails) return status;
    return absl::InvalidArgumentError(absl::StrCat("a session has at most ", kMostRails, " rails"));
  });
}

void ClientOptions::AddServerFlags(apps::Command& command) {
  AddConnectFlag(command, "The server to call, at each of its rails; by default, one of its own");
  command.Count("--rails", rails, 1, kMostRails, "How many rails its own server has");
  command.Exclusive("--connect", "--rails");
  transfer.AddTo(command);
}

void ClientOptions::AddCallFlags(apps::Command& command) {
  command.Time("--duration", length.duration, std::chrono::microseconds(1),
               "How long a measurement runs, warm-up included");
  command.Time("--timeout", timeout, Duration(1), "How long a call may take");
  command.Probability("--drop", drop, "Lose this share of the packets, in each direction");
  command.Time("--jitter", jitter, Duration::zero(),
               "Delay each packet by a random time up to this, in each direction");
  command.Flag("--verify", workload.verify, "Check every payload byte");
  command.Flag("--sleep", sleep, "Sleep while idle, for senders that share a core");
  command.Flag("--json", json, "Print the report as one JSON object");
  transport.AddTo(command);
}

void ClientOptions::AddArrivalsFlag(apps::Command& command) {
  command.Option("--arrivals", "poisson|even", "poisson",
                 "How the calls of an open loop are spaced", [this](std::string_view text) {
                   workload.evenly = text == "even";
                   if (workload.evenly || text == "poisson") return absl::OkStatus();
                   return absl::InvalidArgumentError(
                       absl::StrCat("'", std::string(text), "' is not one of poisson, even"));
                 });
}

void ClientOptions::AddManyHostsFlag(apps::Command& command) {
  command.Flag("--many-hosts", many_hosts, "Each session sends from a loopback address of its own");
}

absl::Status ClientOptions::Check() const {
  absl::Status status = transport.Check();
  status.Update(transfer.Check(transport));
  if (floor) status.Update(CheckFloorExists(transport));
  const bool has_rails = rails > 1 || connect.find(',') != std::string::npos;
  if (has_rails && floor) status.Update(apps::UsageError("--floor is for one rail"));
  if (many_hosts && (transport.name != "udp" || has_rails || floor)) {
    status.Update(apps::UsageError("--many-hosts is for UDP, with one rail and no --floor"));
  }
  if (many_hosts && !connect.empty() && !connect.starts_with("127."))
    status.Update(apps::UsageError("--many-hosts needs an IPv4 loopback address"));
  if (has_rails && transport.UsesMemif()) status.Update(apps::UsageError("memif has one rail"));
  if (!has_rails && transfer.has_rails()) {
    status.Update(apps::UsageError("--rail needs --rails, or several addresses in --connect"));
  }
  if (workload.verify && workload.size * workload.window > kMostVerifiedBytes) {
    status.Update(apps::UsageError("with --verify, --size times --window may be at most " +
                                   apps::FormatSize(kMostVerifiedBytes)));
  }
  return status;
}

size_t ClientOptions::MaxMessageBytes() const {
  return std::max(workload.size, Limits().max_message_bytes);
}

absl::StatusOr<EndpointOptions> ClientOptions::ForEndpoint(bool shares_cpu) const {
  EndpointOptions endpoint = WithBenchLimits(transport.Options(), MaxMessageBytes(), drop);
  endpoint.inject_jitter = jitter;
  if (many_hosts) endpoint.transport = ManyHostsTransport();
  endpoint.default_timeout = timeout;
  if (shares_cpu) endpoint.spin = Duration::zero();
  // The log is dropped, because errors come back as calls' statuses and are reported once.
  endpoint.log = [](LogLevel, std::string_view) {};
  endpoint.limits.max_queued_calls = kMostCallsInFlight;
  if (absl::Status status = transfer.ApplyTo(endpoint, transport); !status.ok()) return status;
  return endpoint;
}

}  // namespace flit::bench
