// Verdicts: final answers that the server gives without, or in place of, the handler's. One takes a
// byte to remember, so recording it never fails.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "flit/rpc/call.h"

namespace flit::internal {

enum class Verdict : uint8_t {
  kNone,
  kUnknownMethod,
  kTooLarge,
  kStarting,
  kShuttingDown,
  kEndpointHandlersFull,
  kSessionHandlersFull,
  kMethodFull,
  kEndpointRetainsTooMuch,
  kSessionRetainsTooMuch,
  kNoMemory,
  kStalled,
  kBadManifest,
  kBadContext,
  kMethodStreams,
  kMethodDoesNotStream,
  kEvicted,  // The only one after which the handler has run.
};

absl::Status Explain(Verdict verdict, MethodId method);

// As much of a failure's message as fits `room` bytes.
std::string FailureText(const absl::Status& failure, size_t room);

}  // namespace flit::internal
