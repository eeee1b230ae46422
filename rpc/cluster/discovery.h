// Keeps a replica set's addresses up to date, from a list, DNS, a file or the user's resolver.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/rpc/cluster/replicas.h"
#include "flit/rpc/runtime/alarm.h"
#include "flit/rpc/runtime/core.h"
#include "flit/transport/address.h"
#include "flit/transport/names/name_query.h"

namespace flit::internal {

// Destroy it on the endpoint's thread, while the endpoint is open.
class Discovery : public std::enable_shared_from_this<Discovery> {
 public:
  using Addresses = std::vector<std::string>;

  // `on_answer` runs after each answer of the source: with the addresses if they have changed, and
  // otherwise with null.
  Discovery(Core& core, Replicas source, Duration refresh_interval,
            Function<void(const Addresses*)> on_answer);

  // Fails if the source can never work, or its file cannot be read now.
  absl::Status Begin();
  void Stop();
  // Call when a server has gone down, since it may have moved.
  void RefreshSoon();

  bool has_answered() const { return addresses_.has_value() || !trouble_.ok(); }
  // The source's latest error, unless it has answered well since.
  const absl::Status& trouble() const { return trouble_; }

 private:
  void Refresh(Instant now);
  void LookUp(Instant now);
  void ReadFile(Instant now);
  void AskResolver(Instant now);
  void Publish(absl::StatusOr<Addresses> answer);

  Core& core_;
  Replicas source_;
  const Duration refresh_interval_;
  Function<void(const Addresses*)> on_answer_;
  std::optional<Addresses> addresses_;
  absl::Status trouble_;
  Instant asked_at_{};
  bool is_stopped_ = false;
  bool awaits_resolver_ = false;
  HostPort name_;
  std::unique_ptr<NameQuery> query_;
  absl::StatusOr<Addresses> last_read_;
  Alarm alarm_;
};

}  // namespace flit::internal
