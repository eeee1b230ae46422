#include "flit/rpc/protobuf/plugin/embedded_files.h"

#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace flit::plugin {
namespace {

namespace pb = google::protobuf;

constexpr size_t kBytesInLine = 48;

void Embed(const pb::FileDescriptor& file, std::set<const pb::FileDescriptor*>& seen,
           std::string& text) {
  if (!seen.insert(&file).second) return;
  pb::FileDescriptorProto proto;
  file.CopyTo(&proto);
  const std::string bytes = proto.SerializeAsString();
  text += "\n        {";
  for (size_t at = 0; at < bytes.size(); at += kBytesInLine) {
    // Two question marks in a row could begin a trigraph.
    absl::StrAppend(
        &text, "\"",
        absl::StrReplaceAll(absl::CEscape(bytes.substr(at, kBytesInLine)), {{"?", "\\?"}}),
        "\"\n         ");
  }
  absl::StrAppend(&text, ", ", bytes.size(), "},");
  for (int i = 0; i < file.dependency_count(); ++i) Embed(*file.dependency(i), seen, text);
}

}  // namespace

std::string EmbeddedFiles(const pb::FileDescriptor& file) {
  std::set<const pb::FileDescriptor*> seen;
  std::string text;
  Embed(file, seen, text);
  return text;
}

}  // namespace flit::plugin
