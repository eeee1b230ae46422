// PendingCall's constructor, which is here so that it is inlined into its callers.
#pragma once

#include <utility>

#include "flit/rpc/pending_call.h"
#include "flit/rpc/runtime/core.h"

namespace flit {

template <typename Target>
[[gnu::always_inline]] inline PendingCall::PendingCall(internal::Core& core, Target& target,
                                                       MethodId method, Message&& request,
                                                       CallOptions* options)
    : core_(&core),
      id_(core.client().Call(target, method, std::move(request), options, Callback())) {}

}  // namespace flit
