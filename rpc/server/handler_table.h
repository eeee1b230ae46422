// The methods that an endpoint serves, by ID.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/base/processor.h"
#include "flit/rpc/method.h"
#include "flit/rpc/options.h"
#include "flit/rpc/server/service_time.h"
#include "flit/rpc/stats.h"
#include "flit/rpc/wire/stream_records.h"

namespace flit::internal {

struct Method {
  bool is_full() const { return active >= most_active; }

  bool needs_extras() const { return is_intercepted || stream_handler; }

  Handler handler;
  RunOn where;
  MethodStats* stats;  // Null unless per-method statistics are kept.
  std::string name;
  uint32_t most_active;
  // For a method that streams, `handler` takes the open, and gives the stream to this one.
  StreamHandler stream_handler = {};
  RunOn stream_where = kOnDispatchThread;
  bool is_intercepted = false;
  uint32_t active = 0;  // Calls that are queued, or in a handler that did not answer at once.
  // These three are the Dispatcher's.
  bool is_quick = false;  // It runs on the dispatch thread, and has lately been too quick to time.
  uint32_t in_backlog = 0;
  ServiceTime service_time = {};

  ProtoFiles proto_files = {};
};

// Each Method stays at one address, since a handler may register another while it runs.
class HandlerTable {
 public:
  // Implements Endpoint::Register.
  absl::Status Add(std::vector<MethodDefinition> methods, const EndpointOptions& options);
  // For a method of Flit's own, which has a reserved id and no statistics.
  Method& AddBuiltIn(MethodId id, Handler handler) {
    return *methods_
                .emplace(id,
                         new Method{std::move(handler), kOnDispatchThread, nullptr, {}, UINT32_MAX})
                .first->second;
  }
  // The application's methods, by id.
  std::map<MethodId, Method*> Served() const;
  std::vector<MethodStats> Stats() const { return {stats_.begin(), stats_.end()}; }

  Method* Find(MethodId id) {
    if (Method* method = IfRecent(id)) return method;
    const auto found = methods_.find(id);
    if (found == methods_.end()) return nullptr;
    if (id != wire::kExchangeMethod && found->second->stats == nullptr &&
        !found->second->needs_extras() && !found->second->is_full())
      recent_[id % recent_.size()] = {id, found->second.get()};
    return found->second.get();
  }
  // A quicker Find, which gives null unless the method was found lately, needs neither statistics
  // nor extras, and is below its limit.
  Method* IfRecent(MethodId id) const {
    const Recent& recent = recent_[id % recent_.size()];
    return Usually(recent.id == id) ? recent.method : nullptr;
  }

  void Activate(MethodId id) {
    Method& method = *Find(id);
    if (++method.active >= method.most_active) recent_[id % recent_.size()] = {};
  }
  void Deactivate(MethodId id) {
    if (Method* method = Find(id)) --method->active;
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
