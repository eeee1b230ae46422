#pragma once

#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/request.h"

namespace flit::internal {

struct Method {
  Handler handler;
  RunOn where;
};

// The methods that an endpoint serves. Each stays at one address, since a handler may register
// another while it runs.
class HandlerTable {
 public:
  // Returns false if the id is taken.
  bool Add(MethodId id, Method method) {
    return methods_.try_emplace(id, std::make_unique<Method>(std::move(method))).second;
  }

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
};

}  // namespace flit::internal
