// The typed methods of a server, and the .proto files that describe them.
#pragma once

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/msg_buf.h"

namespace flit::apps {

namespace pb = google::protobuf;

struct MethodShape {
  bool streams() const { return client_streams || server_streams; }

  bool client_streams = false;
  bool server_streams = false;
  bool idempotent = false;
};

// It only indexes the files, and so takes any syntax or edition of Protobuf.
class Schema {
 public:
  // Reads the reply to kReflectionMethod, or explains the call's error.
  static absl::StatusOr<Schema> FromReflection(const absl::StatusOr<MsgBuf>& reply);

  // Takes a serialised FileDescriptorProto, and its methods. A file that it has is ignored.
  absl::Status Add(std::string_view encoded);
  // Keeps only the methods that have one of these names, or whose services do.
  void KeepOnly(const std::set<std::string>& names);

  // By full name, such as "shop.Cart.Add".
  const std::map<std::string, MethodShape>& methods() const { return methods_; }
  std::set<std::string> Services() const;

  std::span<const std::string_view> files() const { return views_; }
  // The file and all that it imports, serialised. Empty if there is no such file.
  std::vector<std::string_view> WithImports(const std::string& file) const;
  // The imports that it lacks.
  std::set<std::string> MissingFiles() const;
  pb::DescriptorDatabase& database() const { return *database_; }

 private:
  struct File {
    std::string encoded;
    std::vector<std::string> imports;
  };

  std::map<std::string, File> files_;
  std::vector<std::string_view> views_;
  std::map<std::string, MethodShape> methods_;
  std::unique_ptr<pb::SimpleDescriptorDatabase> database_ =
      std::make_unique<pb::SimpleDescriptorDatabase>();
};

// "shop.Cart" for "shop.Cart.Add".
inline std::string ServiceOf(const std::string& method) {
  return method.substr(0, method.rfind('.'));
}

}  // namespace flit::apps
