// The parts of Protobuf's API that changed after 3.21.
#pragma once

#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/util/json_util.h>

#include <string>

#include "absl/strings/str_cat.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#define FLIT_RECORD_PROTOBUF_ERROR AddError
#else
#include "absl/log/globals.h"
#define FLIT_RECORD_PROTOBUF_ERROR RecordError
#endif

namespace flit::apps {

namespace pb = google::protobuf;

// While a QuietProtobuf lives, Protobuf logs no errors, which could quote a peer's text unescaped.
#if GOOGLE_PROTOBUF_VERSION < 4022000
using ProtobufText = const std::string&;
using QuietProtobuf = pb::LogSilencer;
#else
using ProtobufText = absl::string_view;
struct QuietProtobuf {
  QuietProtobuf() { absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal); }
};
#endif

// Keeps the first error of a parser or a pool.
class FirstProtobufError final : public pb::compiler::MultiFileErrorCollector,
                                 public pb::DescriptorPool::ErrorCollector {
 public:
  const std::string& text() const { return text_; }

 private:
  void FLIT_RECORD_PROTOBUF_ERROR(ProtobufText file, int line, int column,
                                  ProtobufText message) override {
    if (!text_.empty()) return;
    text_ = absl::StrCat(file, line < 0 ? "" : absl::StrCat(":", line + 1, ":", column + 1), ": ",
                         message);
  }
  void FLIT_RECORD_PROTOBUF_ERROR(ProtobufText file, ProtobufText element, const pb::Message*,
                                  ErrorLocation, ProtobufText message) override {
    if (text_.empty()) text_ = absl::StrCat(file, ": ", element, ": ", message);
  }

  std::string text_;
};

inline void PrintDefaultValues(pb::util::JsonPrintOptions& options) {
#if GOOGLE_PROTOBUF_VERSION < 5026000
  options.always_print_primitive_fields = true;
#else
  options.always_print_fields_with_no_presence = true;
#endif
}

}  // namespace flit::apps
