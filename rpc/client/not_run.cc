#include "flit/rpc/client/not_run.h"

#include "absl/strings/cord.h"
#include "flit/rpc/call.h"
#include "flit/rpc/transfer/context.h"

namespace flit {

absl::Status internal::NotRun(absl::Status error) {
  error.SetPayload(kNotRunPayload, absl::Cord("did not run"));
  return error;
}

absl::Status internal::MaybeRun(absl::Status error) {
  error.ErasePayload(kNotRunPayload);
  return error;
}

bool MayHaveRun(const absl::Status& status) {
  return !status.GetPayload(internal::kNotRunPayload).has_value();
}

}  // namespace flit
