#include "flit/apps/raft/cli/polled_followers.h"

#include <utility>

#include "flit/apps/raft/server/replica.h"

namespace flit::raft::cli {

absl::Status PolledFollowers::Start(EndpointOptions options,
                                    const std::vector<std::string>& peers) {
  for (NodeId id = 1; id < peers.size(); ++id) {
    options.listen = peers[id];
    absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
    if (!endpoint.ok()) return endpoint.status();
    const auto replica = Replica::Open(
        {.id = id, .peers = peers, .election_timeout = std::chrono::hours(5)}, nullptr);
    if (!replica.ok()) return replica.status();
    (*replica)->Serve(endpoints_.emplace_back(*std::move(endpoint)));
  }
  return absl::OkStatus();
}

bool PolledFollowers::Poll() {
  bool worked = false;
  for (Endpoint& endpoint : endpoints_) worked |= endpoint.Poll();
  return worked;
}

}  // namespace flit::raft::cli
