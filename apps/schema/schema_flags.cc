#include "flit/apps/schema/schema_flags.h"

#include <filesystem>

#include "flit/apps/cli/input.h"
#include "flit/apps/schema/protobuf_versions.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestProtoset = 256 << 20;

Command::Store AppendTo(std::vector<std::string>& list) {
  return [&list](std::string_view text) {
    list.emplace_back(text);
    return absl::OkStatus();
  };
}

absl::Status AddWithImports(const pb::FileDescriptor& file, Schema& schema) {
  if (!schema.WithImports(std::string(file.name())).empty()) return absl::OkStatus();
  pb::FileDescriptorProto proto;
  file.CopyTo(&proto);
  absl::Status status = schema.Add(proto.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i)
    status.Update(AddWithImports(*file.dependency(i), schema));
  return status;
}

// The name by which other files would import this one. For a file that lies under no root, its own
// directory becomes a root.
std::string ImportNameOf(const std::string& proto, std::vector<fs::path>& roots) {
  std::error_code error;
  const fs::path path = fs::absolute(proto, error).lexically_normal();
  if (!fs::exists(path, error)) return proto;
  for (const fs::path& root : roots) {
    const fs::path name = path.lexically_relative(root);
    if (!name.empty() && *name.begin() != "..") return name;
  }
  roots.insert(roots.begin(), path.parent_path());
  return path.filename();
}

absl::Status AddProtos(const SchemaFlags& flags, Schema& schema) {
  std::error_code ignored;
  std::vector<fs::path> roots;
  for (const std::string& root : flags.import_paths)
    roots.push_back(fs::absolute(root, ignored).lexically_normal());
  if (roots.empty()) roots.push_back(fs::current_path(ignored));
  std::vector<std::string> names;
  for (const std::string& proto : flags.protos) names.push_back(ImportNameOf(proto, roots));

  pb::compiler::DiskSourceTree tree;
  for (const fs::path& root : roots) tree.MapPath("", root.string());
  pb::DescriptorPoolDatabase well_known(*pb::DescriptorPool::generated_pool());
  pb::compiler::SourceTreeDescriptorDatabase sources(&tree, &well_known);
  FirstProtobufError error;
  sources.RecordErrorsTo(&error);
  const pb::DescriptorPool pool(&sources, sources.GetValidationErrorCollector());
  for (const std::string& name : names) {
    const pb::FileDescriptor* file = pool.FindFileByName(name);
    if (file == nullptr)
      return absl::InvalidArgumentError(error.text().empty() ? name + " cannot be read"
                                                             : error.text());
    if (absl::Status status = AddWithImports(*file, schema); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status AddProtoset(const std::string& path, Schema& schema) {
  const absl::StatusOr<std::string> bytes = ReadWhole(path, kLargestProtoset);
  if (!bytes.ok()) return bytes.status();
  pb::FileDescriptorSet set;
  if (!set.ParseFromString(*bytes) || set.file().empty()) {
    return absl::InvalidArgumentError(
        path + " is not a descriptor set; make one with protoc --descriptor_set_out");
  }
  absl::Status status;
  for (const pb::FileDescriptorProto& file : set.file())
    status.Update(WithContext(path, schema.Add(file.SerializeAsString())));
  return status;
}

absl::Status AddWellKnownImports(Schema& schema) {
  for (const std::string& name : schema.MissingFiles()) {
    const pb::FileDescriptor* file = pb::DescriptorPool::generated_pool()->FindFileByName(name);
    if (file == nullptr) {
      return absl::InvalidArgumentError(
          name + " is imported, but is in no descriptor set; give protoc --include_imports");
    }
    if (absl::Status status = AddWithImports(*file, schema); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace

void SchemaFlags::AddTo(Command& command) {
  command.Repeatable("--proto", "FILE", "A .proto file of the services, in place of reflection",
                     AppendTo(protos));
  command.Repeatable("-I,--import-path", "DIR", "Where imports are found, if not in this directory",
                     AppendTo(import_paths));
  command.Repeatable("--protoset", "FILE", "The same as --proto, from protoc --descriptor_set_out",
                     AppendTo(protosets));
}

absl::StatusOr<Schema> SchemaFlags::Load() const {
  [[maybe_unused]] const QuietProtobuf quiet;
  Schema schema;
  absl::Status status = AddProtos(*this, schema);
  for (const std::string& path : protosets) status.Update(AddProtoset(path, schema));
  status.Update(AddWellKnownImports(schema));
  if (!status.ok()) return UsageError(std::string(status.message()));
  return schema;
}

}  // namespace flit::apps
