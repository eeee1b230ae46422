// The contents of forged frames that are about streams and contexts.
#pragma once

#include <cstdint>
#include <string>

#include "flit/rpc/call.h"
#include "flit/tests/fuzz/input.h"

namespace flit::testing {

// The endpoint fuzzer's method that streams.
inline constexpr MethodId kEchoStream = 5;

// Each is mostly well formed, so that it gets past the decoder.
std::string ForgeContext(FuzzInput& input, uint8_t flags);
std::string ForgeBatch(FuzzInput& input, uint64_t carrier, bool opens);

}  // namespace flit::testing
