// The flags with which flit-pm's commands name a region, and the opening of that region.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/pm/log.h"
#include "flit/apps/pm/rdma/rdma.h"
#include "flit/apps/pm/region.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/startup/transport_flags.h"

namespace flit::pm::cli {

// What every client command takes.
struct RegionFlags : apps::ClientFlags {
  // Leaves it to the caller to require --region.
  void AddTo(apps::Command& command);

  // Refuses a --prefer or --quorum that does not fit the servers.
  absl::Status CheckReplicas() const;
  bool IsReplicated() const { return replicated || connect.size() > 1; }

  std::string region;
  bool replicated = false;
  uint64_t quorum = 0;
  std::string prefer;
  std::string path = "auto";
};

// An endpoint, and the way to the region that the flags name.
class Connection {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Start(const RegionFlags& flags);
  // The same, on a client that has been started from those flags.
  static absl::StatusOr<std::unique_ptr<Connection>> Start(const RegionFlags& flags,
                                                           apps::Client client);

  // The options that the flags ask for.
  OpenOptions Options(Access access, std::optional<Range> range = {}) const;
  absl::StatusOr<Region> Open(const OpenOptions& options);

  // Opens the region, runs `use`, and closes it.
  absl::Status WithRegion(const OpenOptions& options,
                          const std::function<absl::Status(Region&)>& use);
  absl::Status WithLog(const OpenOptions& options, const std::function<absl::Status(Log&)>& use,
                       const LogOptions& log_options = {});

  // Opens the region only to read, so that no writer is fenced.
  absl::StatusOr<RegionInfo> Inspect();

  Endpoint& endpoint() { return client_.endpoint; }
  const std::vector<std::string>& servers() const { return client_.servers; }

 private:
  Connection(RegionFlags flags, apps::Client client, std::shared_ptr<Rdma> rdma)
      : flags_(std::move(flags)), rdma_(std::move(rdma)), client_(std::move(client)) {}

  RegionFlags flags_;
  std::shared_ptr<Rdma> rdma_;
  apps::Client client_;
};

// Adds a subcommand that takes RegionFlags, and whose `run` is given a connection.
template <typename Flags>
auto AddClientCommand(apps::Program& program, const std::string& name,
                      const std::string& description,
                      absl::Status (*run)(const Flags&, Connection&)) {
  const auto flags = std::make_shared<Flags>();
  apps::Command command = program.Add(name, description, [flags, run] {
    const absl::StatusOr<std::unique_ptr<Connection>> connection = Connection::Start(*flags);
    return connection.ok() ? run(*flags, **connection) : connection.status();
  });
  flags->AddTo(command);
  command.Require("--region");
  return std::pair(command, flags.get());
}

// FAILED_PRECONDITION if no flush could make the region's bytes survive.
absl::Status CheckDurable(const RegionInfo& info);

// Sets "durability", "path" and "path_reason".
void DescribeService(const RegionInfo& info, apps::Report& report);

// Opens the RDMA port that the flags ask for. Gives null if they ask for none.
inline absl::StatusOr<std::shared_ptr<Rdma>> OpenPort(const apps::TransportFlags& flags) {
  if (!flags.UsesRdma()) return nullptr;
  return OpenRdma(flags.verbs.Options());
}

}  // namespace flit::pm::cli
