// Renames what a .proto file calls by a C++ keyword.
#pragma once

#include <string>
#include <string_view>

namespace flit::plugin {

bool IsKeyword(std::string_view word);

// Protobuf 3.21 puts an underscore after a name that is a keyword, but not in a package's name, nor
// after the newer keywords. This adds the missing ones to `code`, which Protobuf generated.
std::string RepairKeywords(std::string_view code);

}  // namespace flit::plugin
