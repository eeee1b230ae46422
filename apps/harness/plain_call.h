// A call that does no work, which the services' benchmarks use as their baseline.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "flit/apps/support/bytes.h"
#include "flit/rpc/endpoint.h"

namespace flit::apps {

// The reply is the request's size, in 8 bytes.
inline constexpr MethodId kPlainCall = 1;

inline void ServePlainCalls(Endpoint& endpoint) {
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = kPlainCall, .name = "plain", .handler = [](Request&& request) {
                       MsgBuf reply = request.Allocate(sizeof(uint64_t));
                       StoreField<uint64_t>(reply.data(), request.body().size());
                       std::move(request).Reply(std::move(reply));
                     }});
  if (!endpoint.Register(std::move(methods)).ok()) std::abort();  // Its id is a constant.
}

}  // namespace flit::apps
