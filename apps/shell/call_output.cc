#include "flit/apps/shell/call_output.h"

#include <unistd.h>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/schema/status_details.h"

namespace flit::apps::shell {
namespace {

std::string BytesAsJson(std::string_view bytes) {
  return absl::StrCat(R"({"@bytes":")", absl::Base64Escape({bytes.data(), bytes.size()}), R"("})");
}

}  // namespace

absl::Status EmitAsJson(Types& types, const pb::Descriptor& type, std::string_view bytes,
                        bool with_defaults) {
  pb::util::JsonPrintOptions options;
  if (with_defaults) PrintDefaultValues(options);
  const absl::StatusOr<std::string> json = types.Decode(type, bytes, options);
  // Protobuf has escaped control characters already, so OneLine leaves its JSON as it is.
  absl::Status status = Emit(OneLine(json.ok() ? *json : BytesAsJson(bytes)) + "\n");
  status.Update(WithContext("cannot show a response as JSON", json.status()));
  return status;
}

absl::Status EmitRaw(std::string_view bytes) {
  return isatty(STDOUT_FILENO) ? Emit(OneLine(bytes) + "\n") : Emit(bytes);
}

void PrintMetadata(const Metadata& metadata) {
  for (const auto& [key, value] : metadata)
    PrintNote(absl::StrCat(key, ": ", key.ends_with("-bin") ? absl::Base64Escape(value) : value));
}

void PrintDetails(Types& types, const absl::Status& status) {
  for (const auto& [url, value] : DetailsOf(status)) {
    const std::string name = url.substr(url.rfind('/') + 1);
    const pb::Descriptor* type = types.pool().FindMessageTypeByName(name);
    const std::string bytes = BytesAsJson(value);
    PrintNote(
        absl::StrCat("detail ", url, ": ",
                     type == nullptr ? bytes : types.Decode(*type, value, {}).value_or(bytes)));
  }
}

}  // namespace flit::apps::shell
