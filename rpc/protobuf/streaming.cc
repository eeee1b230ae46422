#include "flit/rpc/protobuf/streaming.h"

#include "absl/strings/str_cat.h"

namespace flit::internal {

absl::Status NotOneMessage(Subject subject, size_t count) {
  const bool is_request = subject.role == Subject::kRequest;
  return {is_request ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kInternal,
          absl::StrCat(subject.method, " takes one ", is_request ? "request" : "response",
                       ", but the stream had ", count)};
}

absl::Status Streaming::NoBlockingForm(const char* method) {
  return absl::UnimplementedError(
      absl::StrCat("the server does not implement ", method,
                   " in a form that can run on a worker: callback or blocking"));
}

absl::Status Streaming::NotOnDispatchThread(const char* method) {
  return absl::UnimplementedError(
      absl::StrCat("the server does not implement ", method,
                   ", or only in the blocking form, for which its Placement must say kOnWorker"));
}

}  // namespace flit::internal
