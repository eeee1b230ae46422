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

const pb::MethodDescriptor* FindStreamingMethod(const pb::FileDescriptor& file) {
  for (int i = 0; i < file.service_count(); ++i) {
    for (int j = 0; j < file.service(i)->method_count(); ++j) {
      const pb::MethodDescriptor* method = file.service(i)->method(j);
      if (method->client_streaming() || method->server_streaming()) return method;
    }
  }
  return nullptr;
}

}  // namespace

bool Generator::Generate(const pb::FileDescriptor* file, const std::string& option,
                         pb::compiler::GeneratorContext* context, std::string* error) const {
  if (!option.empty() && option != "messages") {
    *error = "unknown option \"" + option + "\"; the only one is \"messages\"";
    return false;
  }
  if (const pb::MethodDescriptor* method = FindStreamingMethod(*file)) {
    *error = std::string(method->full_name()) +
             " is a streaming method, but a Flit call has one request and one response; remove "
             "\"stream\", and use a repeated field or several calls";
    return false;
  }
  if (option == "messages" && !messages_.Generate(file, "", context, error)) return false;
  Write(*context, pb::compiler::cpp::StripProto(file->name()) + ".flit.h", ServiceHeader(*file));
  return true;
}

}  // namespace flit::plugin
