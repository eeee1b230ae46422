// Asks several nodes for their status, at about the same moment.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/raft/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::raft::cli {

struct Survey {
  struct Entry {
    std::string address;
    absl::StatusOr<NodeStatus> status;
  };

  static constexpr Duration kPatience = std::chrono::seconds(1);

  // Asks all at once, and gives them in the same order. If none leads but one names a leader that
  // is not among them, that one is asked too, and comes last.
  static Survey Take(Endpoint& endpoint, const std::vector<std::string>& addresses,
                     Duration patience = kPatience);

  // Repeats Take until a survey has a leader and satisfies `wanted`.
  static absl::StatusOr<Survey> Await(Endpoint& endpoint, const std::vector<std::string>& addresses,
                                      Duration timeout,
                                      const std::function<bool(const Survey&)>& wanted = {});

  // Null if it was not asked.
  const Entry* Find(std::string_view address) const;
  // Whether every node votes, and has applied all of the leader's log.
  bool AllCaughtUp() const;

  std::vector<Entry> nodes;
  std::optional<size_t> leader;  // Of those that claim to lead, the one with the latest term.
};

inline const char* StorageOf(const NodeStatus& status) {
  return status.durable ? "disk" : "memory";
}

apps::Report ReportOf(const NodeStatus& status);

}  // namespace flit::raft::cli
