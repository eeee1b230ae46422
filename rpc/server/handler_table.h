// The methods that an endpoint serves, by ID.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/method.h"
#include "flit/rpc/stats.h"

namespace flit::internal {

struct Method {
  Handler handler;
  RunOn where;
  MethodStats* stats;  // Null unless per-method statistics are kept.
  std::string name;
};

// Each Method stays at one address, since a handler may register another while it runs.
class HandlerTable {
 public:
  // Implements Endpoint::Register.
  absl::Status Add(std::vector<MethodDefinition> methods, bool keep_stats);
  std::vector<MethodStats> Stats() const { return {stats_.begin(), stats_.end()}; }

  Method* Find(MethodId id) {
    if (id != latest_id_ || latest_ == nullptr) [[unlikely]] {
      const auto found = methods_.find(id);
      latest_ = found == methods_.end() ? nullptr : found->second.get();
      latest_id_ = id;
    }
    return latest_;
  }

  void Clear() {
    latest_ = nullptr;
    // A handler's captures may use the table as they are destroyed.
    const auto doomed = std::exchange(methods_, {});
  }

 private:
  absl::flat_hash_map<MethodId, std::unique_ptr<Method>> methods_;
  MethodId latest_id_ = 0;
  Method* latest_ = nullptr;
  std::list<MethodStats> stats_;  // Outlives Clear(), for the calls that are still running.
};

void CountAnswer(MethodStats& stats, absl::StatusCode code, Duration latency);

}  // namespace flit::internal
