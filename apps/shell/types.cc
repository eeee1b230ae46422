#include "flit/apps/shell/types.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/shell/json_shape.h"

namespace flit::apps::shell {
namespace {

template <typename ProtobufStatus>
std::string TextOf(const ProtobufStatus& status) {
  const std::string text(status.message());
  return std::string(absl::StripAsciiWhitespace(text.starts_with(':') ? text.substr(1) : text));
}

}  // namespace

Types::Types(const Schema& schema)
    : well_known_(*pb::DescriptorPool::generated_pool()),
      files_(&schema.database(), &well_known_),
      pool_(&files_, &error_) {}

absl::Status Types::ExplainAbsence(const std::string& kind, const std::string& name) const {
  if (!error_.text().empty()) return absl::InvalidArgumentError(error_.text());
  return absl::NotFoundError(
      absl::StrCat("there is no ", kind, " '", name, "'; see flit-cli list"));
}

absl::StatusOr<std::string> Types::Encode(const pb::Descriptor& type,
                                          const std::optional<std::string>& json) {
  const std::unique_ptr<pb::Message> message(factory_.GetPrototype(&type)->New());
  if (json) {
    if (const auto status = pb::util::JsonStringToMessage(*json, message.get()); !status.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("not a ", type.full_name(), ": ", TextOf(status)));
    if (absl::Status status = CheckJsonShape(type, *json); !status.ok()) return status;
  }
  if (!message->IsInitialized())
    return absl::InvalidArgumentError("it lacks " + message->InitializationErrorString());
  return message->SerializeAsString();
}

absl::StatusOr<std::string> Types::Decode(const pb::Descriptor& type, std::string_view bytes,
                                          const pb::util::JsonPrintOptions& options) {
  const std::unique_ptr<pb::Message> message(factory_.GetPrototype(&type)->New());
  if (!message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return absl::InternalError(absl::StrCat("it is not a ", type.full_name()));
  std::string json;
  if (const auto status = pb::util::MessageToJsonString(*message, &json, options); !status.ok())
    return absl::InternalError(TextOf(status));
  return std::string(absl::StripTrailingAsciiWhitespace(json));
}

}  // namespace flit::apps::shell
