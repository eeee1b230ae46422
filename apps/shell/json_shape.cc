#include "flit/apps/shell/json_shape.h"

#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"

namespace flit::apps::shell {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

absl::Status Refusal(const std::string& path, const char* why) {
  return absl::InvalidArgumentError(absl::StrCat("the field ", path, " ", why));
}

// Types such as Value and Any have JSON forms of their own.
bool IsWellKnown(const Descriptor* type) {
  return type != nullptr && type->file()->package() == "google.protobuf";
}

const FieldDescriptor* FindField(const Descriptor& type, const std::string& name) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == name || type.field(i)->json_name() == name) return type.field(i);
  }
  return nullptr;
}

absl::Status CheckMessage(const Descriptor* type, const nlohmann::json& json,
                          const std::string& prefix);

absl::Status CheckElement(const FieldDescriptor& field, const nlohmann::json& json,
                          const std::string& path) {
  const Descriptor* const type = field.message_type();
  const bool may_be_anything =
      (IsWellKnown(type) && (type->name() == "Value" || type->name() == "ListValue")) ||
      (field.enum_type() != nullptr && field.enum_type()->name() == "NullValue");
  if (json.is_null() && !may_be_anything) return Refusal(path, "cannot hold a null");
  if (json.is_array() && !may_be_anything) return Refusal(path, "cannot hold a list");
  return CheckMessage(type, json, path + ".");
}

absl::Status CheckField(const FieldDescriptor& field, const nlohmann::json& json,
                        const std::string& path) {
  if (json.is_null()) return absl::OkStatus();
  if (!field.is_repeated()) return CheckElement(field, json, path);
  if (!field.is_map() && !json.is_array()) return Refusal(path, "must be a list");
  absl::Status status;
  for (const nlohmann::json& element : json)
    status.Update(
        CheckElement(field.is_map() ? *field.message_type()->map_value() : field, element, path));
  return status;
}

absl::Status CheckMessage(const Descriptor* type, const nlohmann::json& json,
                          const std::string& prefix) {
  absl::Status status;
  if (type == nullptr || IsWellKnown(type) || !json.is_object()) return status;
  std::set<const FieldDescriptor*> given;
  for (const auto& [name, value] : json.items()) {
    const FieldDescriptor* const field = FindField(*type, name);
    if (field == nullptr) continue;
    if (!given.insert(field).second) return Refusal(prefix + name, "is given twice");
    status.Update(CheckField(*field, value, prefix + name));
  }
  return status;
}

}  // namespace

absl::Status CheckJsonShape(const Descriptor& type, std::string_view json) {
  return CheckMessage(&type, nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false), "");
}

}  // namespace flit::apps::shell
