// Turns the hex digits in a test into bytes.
#pragma once

#include <string>

#include "absl/strings/str_replace.h"

namespace flit::testing {

// Spaces are for the reader.
inline std::string Unspaced(const std::string& hex) {
  return absl::StrReplaceAll(hex, {{" ", ""}});
}

inline std::string FromHex(const std::string& hex) {
  const std::string digits = Unspaced(hex);
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

}  // namespace flit::testing
