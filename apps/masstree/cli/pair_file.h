// Reads and checks the whole of a file for `load`, before anything is stored.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/masstree/wire.h"

namespace flit::masstree::cli {

// What the user's flags say about a file. A file that could still be read in two ways is refused,
// and the error names the flag that decides.
struct FileOptions {
  enum class Quotes : uint8_t { kUnknown, kLiteral, kCsv };
  enum class TrailingTabs : uint8_t { kUnknown, kKeep, kDrop };

  std::optional<uint64_t> header_lines = {};
  Quotes quotes = Quotes::kUnknown;
  TrailingTabs trailing_tabs = TrailingTabs::kUnknown;
  bool last_line_is_whole = false;  // Accept a last line that has no newline.
};

// The pairs of a file of lines, checked and held in memory.
class PairFile {
 public:
  // An error names the input and the line.
  static absl::StatusOr<PairFile> Read(apps::Input& input, const FileOptions& options);

  // Not copyable, because a copy's pairs would point into the original.
  PairFile(PairFile&&) = default;

  // In the file's order, and of those with the same key only the last.
  std::span<const Pair> pairs() const { return pairs_; }
  uint64_t LineOf(size_t pair) const { return lines_[pair]; }
  // Lines that a later one overrides.
  uint64_t repeats() const { return repeats_; }

 private:
  explicit PairFile(const FileOptions& options);

  // `row` is a line, or with CSV's quotes several. `ended` says that a newline follows it.
  absl::Status AddRow(std::string_view row, uint64_t number, bool ended);
  absl::Status AddPair(const Pair& pair, uint64_t number);
  void NoteLayout(std::string_view row, std::string_view line, uint64_t number);
  absl::Status CheckUnambiguous() const;
  std::string_view Keep(std::string_view bytes);
  void DropRepeats();

  FileOptions options_;
  uint64_t most_bytes_;
  bool laid_out_as_scan_ = true;  // It has no blank line, carriage return or byte order mark.
  bool starts_escaped_ = false;   // Its first pair is written as "key" "value".
  bool has_literal_quotes_ = false;
  bool padded_ = true;               // Every line has an empty column after its value.
  uint64_t first_quoted_field_ = 0;  // The line's number, or zero.

  std::deque<std::string> blocks_;  // None grows past its first capacity, so views stay valid.
  std::vector<Pair> pairs_;
  std::vector<uint64_t> lines_;
  uint64_t repeats_ = 0;
};

}  // namespace flit::masstree::cli
