// Generated code describes each method with a struct of `Input`, `Output`, `kName` and
// `kIdempotent`.
#pragma once

#include "flit/rpc/call.h"
#include "flit/rpc/protobuf/codec.h"
#include "flit/rpc/protobuf/method_id.h"

namespace flit::internal {

template <typename Method>
inline constexpr MethodId kIdOf = MethodIdOf(Method::kName);
template <typename Method>
inline constexpr Subject kRequestOf = {Subject::kRequest, Method::kName};
template <typename Method>
inline constexpr Subject kResponseOf = {Subject::kResponse, Method::kName};

}  // namespace flit::internal
