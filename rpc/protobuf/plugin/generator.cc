#include "flit/rpc/protobuf/plugin/generator.h"

#include <google/protobuf/compiler/cpp/names.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <memory>

#include "flit/rpc/protobuf/plugin/service_header.h"

namespace flit::plugin {
namespace {

namespace pb = google::protobuf;

void Write(pb::compiler::GeneratorContext& context, const std::string& name,
           const std::string& text) {
  const std::unique_ptr<pb::io::ZeroCopyOutputStream> stream(context.Open(name));
  pb::io::CodedOutputStream(stream.get()).WriteString(text);
}

}  // namespace

bool Generator::Generate(const pb::FileDescriptor* file, const std::string& option,
                         pb::compiler::GeneratorContext* context, std::string* error) const {
  if (!option.empty() && option != "messages") {
    *error = "unknown option \"" + option + "\"; the only one is \"messages\"";
    return false;
  }
  if (option == "messages" && !messages_.Generate(file, "", context, error)) return false;
  Write(*context, pb::compiler::cpp::StripProto(file->name()) + ".flit.h", ServiceHeader(*file));
  return true;
}

}  // namespace flit::plugin
