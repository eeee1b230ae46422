// Copies comments from a .proto file into generated C++.
#pragma once

#include <string>
#include <string_view>

namespace flit::plugin {

// `text` as lines of C++ comment that swallow no code and draw no warning, whatever it holds.
std::string AsComment(std::string_view text, std::string_view indent);

}  // namespace flit::plugin
