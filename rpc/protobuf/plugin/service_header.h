// Generates the text of a .proto file's .flit.h.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace flit::plugin {

std::string ServiceHeader(const google::protobuf::FileDescriptor& file);

}  // namespace flit::plugin
