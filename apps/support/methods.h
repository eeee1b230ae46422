// Registers a service's methods, with the names that metrics and errors show.
#pragma once

#include <utility>
#include <vector>

#include "flit/base/die.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps {

// A service's ids are constants, so a clash is a bug. Workers that cannot start are not: they keep
// their error, for Server::Start to return.
inline void ServeMethods(Endpoint& endpoint, std::vector<MethodDefinition> methods) {
  const absl::Status status = endpoint.Register(std::move(methods));
  if (!status.ok() && !absl::IsResourceExhausted(status))
    internal::Die(std::string(status.message()));
}

inline void ServeMethod(Endpoint& endpoint, MethodDefinition method) {
  std::vector<MethodDefinition> methods;
  methods.push_back(std::move(method));
  ServeMethods(endpoint, std::move(methods));
}

}  // namespace flit::apps
