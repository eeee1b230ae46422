#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/common/client_flags.h"
#include "flit/apps/common/report.h"
#include "flit/apps/pm/log.h"
#include "flit/apps/pm/region.h"

namespace flit::pm::cli {

// What every client command takes.
struct RegionFlags : apps::ClientFlags {
  // Leaves it to the caller to require --region.
  void AddTo(apps::Command& command);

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
  static absl::StatusOr<std::unique_ptr<Connection>> Start(const RegionFlags& flags,
                                                           Duration spin = EndpointOptions().spin);

  // The options that the flags ask for.
  OpenOptions Options(Access access, std::optional<Range> range = {}) const;
  absl::StatusOr<Region> Open(const OpenOptions& options);

  // Opens the region, runs `use`, and closes it.
  absl::Status WithRegion(const OpenOptions& options,
                          const std::function<absl::Status(Region&)>& use);
  absl::Status WithLog(const OpenOptions& options, const std::function<absl::Status(Log&)>& use,
                       const LogOptions& log_options = {});

  // Looks as a reader, and so fences nobody.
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
apps::Command AddClientCommand(apps::Program& program, const std::string& name,
                               const std::string& description, std::shared_ptr<Flags> flags,
                               absl::Status (*run)(const Flags&, Connection&)) {
  apps::Command command = program.Add(name, description, [flags, run] {
    const absl::StatusOr<std::unique_ptr<Connection>> connection = Connection::Start(*flags);
    return connection.ok() ? run(*flags, **connection) : connection.status();
  });
  flags->AddTo(command);
  command.Require("--region");
  return command;
}

// A number of bytes that may be left out.
void AddOptionalSize(apps::Command& command, const std::string& name,
                     std::optional<uint64_t>& value, const std::string& help);

// FAILED_PRECONDITION if no flush could make the region's bytes survive.
absl::Status CheckDurable(const RegionInfo& info);

// Sets "durability", "path" and "path_reason".
void DescribeService(const RegionInfo& info, apps::Report& report);

}  // namespace flit::pm::cli
