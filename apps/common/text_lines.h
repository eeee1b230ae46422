#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace flit::apps {

struct TextLine {
  size_t number;     // From 1.
  std::string text;  // Without its comment, or space at either end.
};

// The lines that say something, in a file that a person wrote: with comments from a #, a UTF-8 byte
// order mark or none, and any line ending.
absl::StatusOr<std::vector<TextLine>> SplitTextLines(std::string_view text);

}  // namespace flit::apps
