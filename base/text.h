// Cuts text to its first `most` bytes, less any UTF-8 character that the cut would split.
#pragma once

#include <cstddef>
#include <string_view>

namespace flit::internal {

inline std::string_view CutBetweenCharacters(std::string_view text, size_t most) {
  if (text.size() <= most) return text;
  // A character has up to three continuation bytes, each of the form 10xxxxxx.
  for (int i = 0; i < 3 && most != 0 && (text[most] & 0xC0) == 0x80; ++i) --most;
  return text.substr(0, most);
}

}  // namespace flit::internal
