// Splits a hand-written settings file into lines.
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

// Gives the lines that are not blank. A # starts a comment. Any line ending is accepted, and so is
// a UTF-8 byte order mark.
absl::StatusOr<std::vector<TextLine>> SplitTextLines(std::string_view text);

}  // namespace flit::apps
