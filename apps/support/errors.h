// Makes and prints the errors of programs, and chooses their exit status.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace flit::apps {

// An error in how the program was called, rather than in what it then did.
absl::Status UsageError(std::string_view message);

// A failure, with exit status 1, whose message is an answer such as "not found" and so is printed
// as it is, without the program's name.
absl::Status PlainFailure(std::string_view message);
bool IsPlainFailure(const absl::Status& status);

// "`what`: " and the text of errno.
absl::Status SystemError(std::string_view what);

// Puts "`context`: " before an error's message.
absl::Status WithContext(std::string_view context, const absl::Status& status);

// 0 for OK, 2 for a UsageError, and otherwise 1.
int ExitStatus(const absl::Status& status);

// Escapes control characters, and bytes that are not UTF-8, so that text from a user or a peer
// stays on one line and cannot steer the terminal.
std::string OneLine(std::string_view text);

// Writes OneLine(text) and a newline to stderr.
void PrintNote(std::string_view text);

}  // namespace flit::apps
