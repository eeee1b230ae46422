// What `scan` writes and `load` reads. A plain line is a key, a tab and a value. A quoted line is
// "key" "value", with escapes; it has no tab, so neither kind can be taken for the other.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/masstree/wire.h"

namespace flit::masstree::cli {

// Every byte escaped, and room for the quotes and the line's end.
inline constexpr size_t kLongestLine = 4 * (kMaxKeyBytes + kMaxValueBytes) + 16;

// What a scan that fails prints last. It has no tab, so no release loads it.
inline constexpr char kUnfinishedDumpLine[] = "flit-masstree scan failed here";

// Whether its plain line would be read back as the same pair, wherever in a file it stood.
bool FitsPlainLine(const Pair& pair);

void AppendPlainLine(const Pair& pair, std::string& text);
void AppendQuotedLine(const Pair& pair, std::string& text);

// The line without a byte order mark before it, or carriage returns after it.
std::string_view Trimmed(std::string_view line);
// Tabs count as blank, because that is how a spreadsheet saves an empty row.
bool IsBlank(std::string_view text);

// Judges by a file's first line.
bool LooksLikeUtf16(std::string_view line);

// Takes a line without its newline, and gives nothing for a blank one. The pair views `line` or
// `scratch`.
absl::StatusOr<std::optional<Pair>> ParseLine(std::string_view line, std::string& scratch);

}  // namespace flit::masstree::cli
