// The methods that an endpoint serves, by ID.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/base/processor.h"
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
    if (Method* method = IfRecent(id)) return method;
    const auto found = methods_.find(id);
    if (found == methods_.end()) return nullptr;
    if (found->second->stats == nullptr) recent_[id % recent_.size()] = {id, found->second.get()};
    return found->second.get();
  }
  // A quicker Find, which gives null unless the method was found lately and keeps no statistics.
  Method* IfRecent(MethodId id) const {
    const Recent& recent = recent_[id % recent_.size()];
    return Usually(recent.id == id) ? recent.method : nullptr;
  }

  void Clear() {
    recent_ = {};
    // A handler's captures may use the table as they are destroyed.
    const auto doomed = std::exchange(methods_, {});
  }

 private:
  struct Recent {
    MethodId id = 0;
    Method* method = nullptr;
  };

  std::array<Recent, 32> recent_;
  absl::flat_hash_map<MethodId, std::unique_ptr<Method>> methods_;
  std::list<MethodStats> stats_;  // Outlives Clear(), for the calls that are still running.
};

void CountAnswer(MethodStats& stats, absl::StatusCode code, Duration latency);

}  // namespace flit::internal
