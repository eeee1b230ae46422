// The generated code that differs with a method's kind: which of its sides stream.
#pragma once

#include <google/protobuf/descriptor.h>

namespace flit::plugin {

// They have the placeholders that service_header.cc fills in.
struct MethodPatterns {
  const char* calls;       // Members of the Client.
  const char* definition;  // A statement of Service::Register.
  const char* handlers;    // Members of the Service.
};

const MethodPatterns& PatternsFor(const google::protobuf::MethodDescriptor& method);

}  // namespace flit::plugin
