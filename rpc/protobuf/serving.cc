#include "flit/rpc/protobuf/serving.h"

#include "absl/strings/str_cat.h"

namespace flit::internal {

absl::Status Serving::NotOverridden(const char* method, RunOn run_on) {
  return absl::UnimplementedError(absl::StrCat(
      "the server does not implement ", method,
      run_on == kOnWorker ? " in a form that can run on a worker: callback or blocking" : ""));
}

}  // namespace flit::internal
