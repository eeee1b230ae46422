#include "flit/rpc/protobuf/calling.h"

#include "absl/strings/str_cat.h"
#include "flit/rpc/client/not_run.h"

namespace flit::internal {

absl::Status Unsent(absl::Status error) { return NotRun(std::move(error)); }

absl::Status NameUnknownMethod(const absl::Status& error, const char* method) {
  if (!absl::IsUnimplemented(error) || MayHaveRun(error)) return error;
  return NotRun(absl::UnimplementedError(absl::StrCat(error.message(), " (", method, ")")));
}

}  // namespace flit::internal
