#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace flit::plugin {

// The text of the file's .flit.h.
std::string ServiceHeader(const google::protobuf::FileDescriptor& file);

}  // namespace flit::plugin
