// The descriptors that generated code gives to reflection.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace flit::plugin {

// The C++ initialisers of a string_view for the file, and for each that it imports. They are
// embedded, since Protobuf has no descriptors for lite files, nor for one that the linker left out.
std::string EmbeddedFiles(const google::protobuf::FileDescriptor& file);

}  // namespace flit::plugin
