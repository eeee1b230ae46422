#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/masstree/wire.h"

// What `scan` writes and `load` reads. A plain line is a key, a tab and a value. A quoted line is
// "key" "value", with escapes; it has no tab, so neither kind can be taken for the other.
namespace flit::masstree::cli {

// Every byte escaped, and room for the quotes and the line's end.
inline constexpr size_t kLongestLine = 4 * (kMaxKeyBytes + kMaxValueBytes) + 16;

// Whether its plain line would be read back as the same pair, wherever in a file it stood.
bool FitsPlainLine(const Pair& pair);

void AppendPlainLine(const Pair& pair, std::string& text);
void AppendQuotedLine(const Pair& pair, std::string& text);

// Judges by a file's first line.
bool LooksLikeUtf16(std::string_view line);

// Takes a line without its newline, and gives nothing for a blank one. The pair views `line` or
// `scratch`.
absl::StatusOr<std::optional<Pair>> ParseLine(std::string_view line, std::string& scratch);

}  // namespace flit::masstree::cli
