#include "flit/apps/schema/schema.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "apps/schema/inspection.pb.h"
#include "flit/apps/schema/protobuf_versions.h"

namespace flit::apps {
namespace {

std::string UsualJsonName(const std::string& field) {
  std::string name;
  for (size_t i = 0; i < field.size(); ++i) {
    if (field[i] != '_')
      name += i > 0 && field[i - 1] == '_' ? absl::ascii_toupper(field[i]) : field[i];
  }
  return name;
}

// protoc spells out the JSON name of every field, which would clutter descriptions.
void DropUsualJsonNames(pb::RepeatedPtrField<pb::DescriptorProto>& messages) {
  for (pb::DescriptorProto& message : messages) {
    for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
      if (field.json_name() == UsualJsonName(field.name())) field.clear_json_name();
    }
    DropUsualJsonNames(*message.mutable_nested_type());
  }
}

}  // namespace

absl::StatusOr<Schema> Schema::FromReflection(const absl::StatusOr<MsgBuf>& reply) {
  if (absl::IsUnimplemented(reply.status())) {
    return absl::UnimplementedError(
        "the server has its reflection switched off, or is of release 0.1; name its services with "
        "--proto or --protoset");
  }
  if (!reply.ok()) return reply.status();
  inspection::Reflection reflection;
  if (!reflection.ParseFromArray(reply->data(), static_cast<int>(reply->size())))
    return absl::InternalError("the server's reflection is malformed");
  Schema schema;
  for (const std::string& file : reflection.files()) {
    if (const absl::Status status = schema.Add(file); !status.ok())
      return absl::InternalError(absl::StrCat("in the server's reflection, ", status.message()));
  }
  schema.KeepOnly({reflection.methods().begin(), reflection.methods().end()});
  return schema;
}

absl::Status Schema::Add(std::string_view encoded) {
  [[maybe_unused]] const QuietProtobuf quiet;
  pb::FileDescriptorProto file;
  if (!file.ParseFromArray(encoded.data(), static_cast<int>(encoded.size())) || !file.has_name())
    return absl::InvalidArgumentError("a file's descriptor is malformed");
  if (files_.contains(file.name())) return absl::OkStatus();
  DropUsualJsonNames(*file.mutable_message_type());
  if (!database_->Add(file)) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.name(), " has a name that is invalid, or that is defined twice"));
  }
  const File& added = files_[file.name()] = {std::string(encoded),
                                             {file.dependency().begin(), file.dependency().end()}};
  views_.push_back(added.encoded);
  const std::string package = file.package().empty() ? "" : file.package() + ".";
  for (const pb::ServiceDescriptorProto& service : file.service()) {
    for (const pb::MethodDescriptorProto& method : service.method()) {
      methods_[absl::StrCat(package, service.name(), ".", method.name())] = {
          .client_streams = method.client_streaming(),
          .server_streams = method.server_streaming(),
          .idempotent =
              method.options().idempotency_level() != pb::MethodOptions::IDEMPOTENCY_UNKNOWN};
    }
  }
  return absl::OkStatus();
}

void Schema::KeepOnly(const std::set<std::string>& names) {
  std::erase_if(methods_, [&](const auto& method) {
    return !names.contains(method.first) && !names.contains(ServiceOf(method.first));
  });
}

std::set<std::string> Schema::Services() const {
  std::set<std::string> services;
  for (const auto& [name, shape] : methods_) services.insert(ServiceOf(name));
  return services;
}

std::vector<std::string_view> Schema::WithImports(const std::string& file) const {
  std::vector<std::string_view> found;
  std::set<std::string> seen = {file};
  for (std::vector<std::string> wanted = {file}; !wanted.empty();) {
    const auto next = files_.find(wanted.back());
    wanted.pop_back();
    if (next == files_.end()) continue;
    found.push_back(next->second.encoded);
    for (const std::string& import : next->second.imports) {
      if (seen.insert(import).second) wanted.push_back(import);
    }
  }
  return found;
}

std::set<std::string> Schema::MissingFiles() const {
  std::set<std::string> missing;
  for (const auto& [name, file] : files_) {
    for (const std::string& import : file.imports) {
      if (!files_.contains(import)) missing.insert(import);
    }
  }
  return missing;
}

}  // namespace flit::apps
