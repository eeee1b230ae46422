// The C++ names of what a .proto file declares. One that is taken gets underscores until it is not.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <vector>

namespace flit::plugin {

// Such as "a::b"; empty if the file has no package.
std::string NamespaceOf(const google::protobuf::FileDescriptor& file);

// The class name of each service, in the file's order.
std::vector<std::string> ServiceNames(const google::protobuf::FileDescriptor& file);

// The name of each method, in the file's order. Each is also unused with "Blocking" or "Async"
// after it. The order of the methods does not affect their names.
std::vector<std::string> MethodNames(const google::protobuf::ServiceDescriptor& service);

}  // namespace flit::plugin
