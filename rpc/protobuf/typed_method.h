// Generated code describes each method with a struct of `Input`, `Output`, `kName`, `kIdempotent`,
// and for TextCheck `kText`, `kInputType` and `kOutputType`.
#pragma once

#include <array>

#include "flit/rpc/call.h"
#include "flit/rpc/context/interceptor.h"
#include "flit/rpc/protobuf/codec.h"
#include "flit/rpc/protobuf/method_id.h"

namespace flit::internal {

template <typename Method>
inline constexpr MethodId kIdOf = MethodIdOf(Method::kName);
// Its initialiser tells interceptors the method's name, before main() starts.
template <typename Method>
inline const bool kIsNamed = NameMethod(kIdOf<Method>, Method::kName);
template <typename Method>
constexpr MethodId IdToCall() {
  static_cast<void>(&kIsNamed<Method>);
  return kIdOf<Method>;
}
template <typename Method>
inline constexpr Subject kRequestOf = {Subject::kRequest, Method::kName};
template <typename Method>
inline constexpr Subject kResponseOf = {Subject::kResponse, Method::kName};
template <typename Method>
constinit inline TextCheck request_text(Method::kText, Method::kInputType);
template <typename Method>
constinit inline TextCheck response_text(Method::kText, Method::kOutputType);

}  // namespace flit::internal
