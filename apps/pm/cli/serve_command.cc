// `flit-pm serve`.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/plain_call.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/pm/cli/policy.h"
#include "flit/apps/pm/service.h"
#include "flit/apps/startup/storing_server.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

struct ServeFlags : apps::StoringServerFlags {
  ServiceOptions service;
  std::string grants;
  bool create = false;
};

// The path is all between the first '=' and the last ':', so it may hold either.
absl::Status AddRegion(std::string_view text, std::vector<RegionSpec>& regions) {
  const size_t equals = text.find('=');
  const size_t colon = text.rfind(':');
  if (equals == text.npos || colon == text.npos || equals == 0 || colon <= equals + 1) {
    return absl::InvalidArgumentError("'" + std::string(text) +
                                      "' is not NAME=PATH:SIZE, as in data=data.pm:64MiB");
  }
  const absl::StatusOr<uint64_t> size = apps::ParseSize(text.substr(colon + 1));
  if (!size.ok()) return size.status();
  regions.push_back({.name = std::string(text.substr(0, equals)),
                     .path = std::string(text.substr(equals + 1, colon - equals - 1)),
                     .size = *size});
  return absl::OkStatus();
}

class RegionServer {
 public:
  explicit RegionServer(const ServeFlags& flags) : flags_(flags), keys_(flags.transport.keys) {}

  absl::Status Run() {
    if (!flags_.grants.empty() && !keys_.keyring) {
      return apps::UsageError("--grants needs --key-file: a server without keys grants everything");
    }
    const absl::Status status =
        apps::RunStoringServer(flags_, {.open = [this](ServerOptions&) { return Open(); },
                                        .serve = [this](Endpoint& at, int) { Serve(at); },
                                        .reload = [this](const Server& at) { Reload(at); }});
    if (status.ok()) PrintStats();
    return status;
  }

 private:
  absl::StatusOr<Policy> ReadPolicy() const {
    return Policy::Read(keys_.path, flags_.grants, flags_.service.regions);
  }

  absl::Status Open() {
    ServiceOptions options = flags_.service;
    for (RegionSpec& region : options.regions) region.create = flags_.create;
    if (keys_.keyring) {
      absl::StatusOr<Policy> policy = ReadPolicy();
      if (!policy.ok()) return apps::UsageError(std::string(policy.status().message()));
      policy_ = *std::move(policy);
      options.grants = policy_.grants();
    }
    absl::StatusOr<std::shared_ptr<Rdma>> port = OpenPort(flags_.transport);
    if (!port.ok()) return port.status();
    options.rdma = *std::move(port);
    absl::StatusOr<Service> service = Service::Open(options);
    if (!service.ok()) return service.status();
    service_.emplace(*std::move(service));

    for (const RegionSpec& region : options.regions) {
      const Durability durability = service_->durability(region.name).value_or(Durability::kNone);
      apps::PrintNote(absl::StrCat(
          "region ", region.name, ": ", region.size, " bytes, durability ", NameOf(durability),
          durability == Durability::kNone ? " (it is in volatile memory; see --emulated)" : ""));
    }
    if (keys_.keyring) apps::PrintNote(policy_.Describe());
    return absl::OkStatus();
  }

  void Serve(Endpoint& endpoint) {
    service_->Serve(endpoint);
    apps::ServePlainCalls(endpoint);
  }

  void Reload(const Server& server) {
    if (!keys_.keyring) return;
    const absl::Status status = Replace(server);
    apps::PrintNote(status.ok()
                        ? policy_.Describe()
                        : absl::StrCat("the keys and grants are unchanged: ", status.message()));
  }

  // Both files are read before anything changes. The change takes one turn of the dispatch thread,
  // so no call meets new keys with old grants.
  absl::Status Replace(const Server& server) {
    absl::StatusOr<Policy> next = ReadPolicy();
    if (!next.ok()) return next.status();
    return apps::RunOnShard(server, 0, [&] {
      absl::Status status = keys_.keyring->Reload(keys_.path);
      if (status.ok()) status = service_->SetGrants(next->GrantsKeptFrom(policy_));
      if (status.ok()) status = service_->SetGrants(next->grants());
      if (status.ok()) policy_ = *std::move(next);
      return status;
    });
  }

  void PrintStats() const {
    const ServiceStats stats = service_->stats();
    apps::Report report;
    report.Set("requests", stats.requests);
    report.Set("drains", stats.drains);
    report.Set("syncs", stats.syncs);
    report.Set("handles", stats.handles);
    report.Print(flags_.json);
  }

  const ServeFlags& flags_;
  const apps::KeyFlags& keys_;
  Policy policy_;
  std::optional<Service> service_;
};

}  // namespace

void AddServeCommand(apps::Program& program) {
  const auto flags = std::make_shared<ServeFlags>();
  ServiceOptions& service = flags->service;
  apps::Command command = program.Add("serve", "Serve regions until SIGINT or SIGTERM",
                                      [flags] { return RegionServer(*flags).Run(); });
  command.Repeatable(
      "--region", "NAME=PATH:SIZE", "A file or a devdax device; repeat it for more",
      [&service](std::string_view text) { return AddRegion(text, service.regions); });
  command.Require("--region");
  command.Flag("--create", flags->create,
               "Make regions that are missing or blank; give it only at the first start");
  command.Flag("--emulated", service.emulated,
               "Let volatile memory, such as tmpfs, stand in for persistent memory");
  // An empty name, as from an unset variable, must not mean that everything is granted.
  command.Option("--grants", "FILE", "",
                 "Lines of KEY REGION r|rw [OFFSET LENGTH]; by default, every key gets everything",
                 [&path = flags->grants](std::string_view text) {
                   path = text;
                   return text.empty() ? absl::InvalidArgumentError("name a file")
                                       : absl::OkStatus();
                 });
  command.Size("--rate-limit", service.client_bytes_per_s, UINT64_MAX,
               "Bytes a second for each client; 0 is no limit");
  command.Flag("--allow-cleartext-rdma", service.allow_cleartext_rdma,
               "Let clients with keys write by RDMA, which is not encrypted");
  flags->AddTo(command, kDefaultPort);
  flags->transport.AddRdmaTo(command);
}

}  // namespace flit::pm::cli
