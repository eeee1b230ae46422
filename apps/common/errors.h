#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace flit::apps {

// An error in how the program was called, rather than in what it then did.
absl::Status UsageError(std::string_view message);

// "`what`: " and the text of errno.
absl::Status SystemError(std::string_view what);

// Puts "`context`: " before an error's message.
absl::Status WithContext(std::string_view context, const absl::Status& status);

// 0 for OK, 2 for a UsageError, and otherwise 1.
int ExitStatus(const absl::Status& status);

// Escapes control characters, so that text from a user or a peer stays on one line and cannot
// steer the terminal.
std::string OneLine(std::string_view text);

}  // namespace flit::apps
