#include "flit/rpc/server/verdict.h"

#include "absl/strings/str_cat.h"
#include "flit/base/text.h"

namespace flit::internal {

absl::Status Explain(Verdict verdict, MethodId method) {
  switch (verdict) {
    case Verdict::kNone:
      break;
    case Verdict::kUnknownMethod:
      return absl::UnimplementedError(absl::StrCat("the server has no method ", method));
    case Verdict::kTooLarge:
      return absl::InvalidArgumentError("the request is past the server's max_message_bytes");
    case Verdict::kStarting:
      return absl::UnavailableError("the server is starting");
    case Verdict::kShuttingDown:
      return absl::UnavailableError("the server is shutting down");
    case Verdict::kEndpointHandlersFull:
      return absl::ResourceExhaustedError("the server is at its max_active_handlers");
    case Verdict::kSessionHandlersFull:
      return absl::ResourceExhaustedError(
          "the server is at its max_active_handlers_per_session, or is still running a window's "
          "worth of this session's abandoned calls");
    case Verdict::kMethodFull:
      return absl::ResourceExhaustedError(absl::StrCat("method ", method, " is at its max_active"));
    case Verdict::kEndpointRetainsTooMuch:
      return absl::ResourceExhaustedError("the server is at its retained_bytes");
    case Verdict::kSessionRetainsTooMuch:
      return absl::ResourceExhaustedError("the server is at its retained_bytes_per_session");
    case Verdict::kNoMemory:
      return absl::ResourceExhaustedError("the server has no buffer memory for the request");
    case Verdict::kStalled:
      return absl::AbortedError("the request stalled in transfer, and the server gave it up");
    case Verdict::kBadManifest:
      return absl::InvalidArgumentError("the request's list of bulk handles is malformed");
    case Verdict::kBadContext:
      return absl::InvalidArgumentError("the request's metadata is malformed");
    case Verdict::kMethodStreams:
      return absl::UnimplementedError(absl::StrCat("method ", method, " takes streams, not calls"));
    case Verdict::kMethodDoesNotStream:
      return absl::UnimplementedError(absl::StrCat("method ", method, " takes calls, not streams"));
    case Verdict::kEvicted:
      return absl::DataLossError(
          "the handler ran, but the server dropped its reply to stay within retained_bytes");
  }
  return absl::OkStatus();
}

std::string FailureText(const absl::Status& failure, size_t room) {
  return std::string(
      CutBetweenCharacters({failure.message().data(), failure.message().size()}, room));
}

}  // namespace flit::internal
