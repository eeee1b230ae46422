#include "flit/rpc/client/not_run.h"

#include "absl/strings/cord.h"
#include "flit/rpc/call.h"

namespace flit {
namespace {

constexpr char kNotRunPayload[] = "flit.handler";

}  // namespace

absl::Status internal::NotRun(absl::Status error) {
  error.SetPayload(kNotRunPayload, absl::Cord("did not run"));
  return error;
}

absl::Status internal::MaybeRun(absl::Status error) {
  error.ErasePayload(kNotRunPayload);
  return error;
}

bool MayHaveRun(const absl::Status& status) {
  return !status.GetPayload(kNotRunPayload).has_value();
}

}  // namespace flit
