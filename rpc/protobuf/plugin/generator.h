// Writes NAME.flit.h for NAME.proto. With the option "messages", also NAME.pb.h and NAME.pb.cc.
#pragma once

#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/cpp/generator.h>
#include <google/protobuf/stubs/common.h>

#include <cstdint>
#include <string>
#include <vector>

namespace flit::plugin {

class Generator : public google::protobuf::compiler::CodeGenerator {
 public:
  bool Generate(const google::protobuf::FileDescriptor* file, const std::string& option,
                google::protobuf::compiler::GeneratorContext* context,
                std::string* error) const override;

  // It takes the files that Protobuf's own C++ generator takes.
  uint64_t GetSupportedFeatures() const override { return messages_.GetSupportedFeatures(); }
#if GOOGLE_PROTOBUF_VERSION >= 5'027'000
  google::protobuf::Edition GetMinimumEdition() const override {
    return messages_.GetMinimumEdition();
  }
  google::protobuf::Edition GetMaximumEdition() const override {
    return messages_.GetMaximumEdition();
  }
  std::vector<const google::protobuf::FieldDescriptor*> GetFeatureExtensions() const override {
    return messages_.GetFeatureExtensions();
  }
#endif

 private:
  const google::protobuf::compiler::cpp::CppGenerator messages_{};
};

}  // namespace flit::plugin
