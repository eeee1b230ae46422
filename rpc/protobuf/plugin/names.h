#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <vector>

// The C++ names of what a .proto file declares. One that is taken gets underscores until it is not.
namespace flit::plugin {

// Such as "a::b"; empty if the file has no package.
std::string NamespaceOf(const google::protobuf::FileDescriptor& file);

// Fully qualified.
std::string ClassOf(const google::protobuf::Descriptor& message);

// By the index of the service.
std::vector<std::string> ServiceNames(const google::protobuf::FileDescriptor& file);

// By the index of the method. Each is also free with "Blocking" or "Async" after it. The order of
// the methods does not affect their names.
std::vector<std::string> MethodNames(const google::protobuf::ServiceDescriptor& service);

}  // namespace flit::plugin
