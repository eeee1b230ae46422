// flit-cli list and describe.

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/shell/commands.h"
#include "flit/apps/shell/target.h"
#include "flit/apps/shell/types.h"
#include "flit/rpc/protobuf/method_id.h"

namespace flit::apps::shell {
namespace {

struct DescribeFlags {
  absl::StatusOr<Schema> LoadSchema() {
    if (files.given()) return files.Load();
    if (target.address.empty()) return UsageError("give --connect, --proto or --protoset");
    const absl::StatusOr<Channel> channel = target.Connect();
    if (!channel.ok()) return channel.status();
    return target.Reflect(*channel, "");
  }

  Target target;
  SchemaFlags files;
  std::string name;
};

absl::Status EmitLines(const std::string& text) {
  std::string lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    absl::StrAppend(&lines, OneLine(std::string(line)), "\n");
  return Emit(lines);
}

absl::Status NoServices() {
  return absl::NotFoundError("there are no typed services; flit-cli stats shows raw methods");
}

absl::Status List(DescribeFlags flags) {
  const absl::StatusOr<Schema> schema = flags.LoadSchema();
  if (!schema.ok()) return schema.status();
  std::set<std::string> names = schema->Services();
  if (names.empty()) return NoServices();
  if (const std::string service = DottedName(flags.name); !service.empty()) {
    if (!names.contains(service)) return Types(*schema).ExplainAbsence("service", service);
    names.clear();
    for (const auto& [method, shape] : schema->methods()) {
      if (ServiceOf(method) == service) names.insert(method);
    }
  }
  return EmitLines(absl::StrJoin(names, "\n"));
}

absl::StatusOr<std::string> DescriptionOf(const Types& types, const std::string& name) {
  const pb::DescriptorPool& pool = types.pool();
  const auto as = [&](const std::string& kind, const auto* found) {
    return absl::StrCat(name, " is ", kind, ":\n", found->DebugString());
  };
  if (const auto* found = pool.FindServiceByName(name)) return as("a service", found);
  if (const auto* found = pool.FindMethodByName(name))
    return as(absl::StrCat("a method, with the id ", MethodIdOf(name)), found);
  if (const auto* found = pool.FindMessageTypeByName(name)) return as("a message", found);
  if (const auto* found = pool.FindEnumTypeByName(name)) return as("an enum", found);
  if (const auto* found = pool.FindEnumValueByName(name)) return as("an enum value", found);
  if (const auto* found = pool.FindFieldByName(name)) return as("a field", found);
  if (const auto* found = pool.FindOneofByName(name)) return as("a oneof", found);
  if (const auto* found = pool.FindExtensionByName(name)) return as("an extension", found);
  return types.ExplainAbsence("symbol", name);
}

absl::Status Describe(DescribeFlags flags) {
  const absl::StatusOr<Schema> schema = flags.LoadSchema();
  if (!schema.ok()) return schema.status();
  const std::set<std::string> names =
      flags.name.empty() ? schema->Services() : std::set{DottedName(flags.name)};
  if (names.empty()) return NoServices();
  const Types types(*schema);
  std::string text;
  for (const std::string& name : names) {
    const absl::StatusOr<std::string> description = DescriptionOf(types, name);
    if (!description.ok()) return description.status();
    text += *description;
  }
  return EmitLines(text);
}

void AddDescribeFlags(std::pair<Command, DescribeFlags*> added, const std::string& operand,
                      const std::string& help) {
  auto& [command, flags] = added;
  command.OptionalOperand(operand, flags->name, help);
  flags->target.AddMetadataTo(command);
  flags->files.AddTo(command);
  flags->target.AddTo(command);
}

}  // namespace

void AddListAndDescribe(Program& program) {
  AddDescribeFlags(program.Add("list", "Name the services, or the methods of one", List), "SERVICE",
                   "Such as shop.Cart");
  AddDescribeFlags(program.Add("describe", "Show a definition, or those of all services", Describe),
                   "SYMBOL", "The full name of a service, method, message, field or enum");
}

}  // namespace flit::apps::shell
