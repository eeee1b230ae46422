#include "flit/apps/masstree/cli/pair_file.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/masstree/cli/csv_quotes.h"
#include "flit/apps/masstree/cli/header_row.h"
#include "flit/apps/masstree/cli/lines.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/memory_allowance.h"

namespace flit::masstree::cli {
namespace {

constexpr size_t kReadBytes = size_t{1} << 20;
constexpr size_t kBlockBytes = 8 * kMaxValueBytes;
// A limit, so that endless input gives an error instead of using up the machine's memory.
constexpr uint64_t kMostBytes = uint64_t{4} << 30;
constexpr size_t kMostPairs = 50'000'000;
// An upper bound on the memory for each pair: in the growing lists, and for finding repeats.
constexpr uint64_t kBytesPerPair = 128;

absl::Status AtLine(uint64_t number, const absl::Status& status) {
  return apps::WithContext(absl::StrCat("line ", number), status);
}

// Where the row at the start of `text` ends: at a newline, or else at the end of the text.
size_t RowEnd(std::string_view text, bool csv) {
  size_t end = std::min(text.find('\n'), text.size());
  if (!csv || QuotingOf(Trimmed(text.substr(0, end))) != Quoting::kUnclosed) return end;
  // The field goes on at least until the quotes are even again.
  for (bool open = true; open && end < text.size();) {
    const size_t start = end + 1;
    end = std::min(text.find('\n', start), text.size());
    open ^= std::ranges::count(text.substr(start, end - start), '"') % 2 == 1;
  }
  return end;
}

bool IsStrictlyOrdered(std::span<const Pair> pairs) {
  return std::ranges::adjacent_find(pairs, std::greater_equal(), &Pair::key) == pairs.end() ||
         std::ranges::adjacent_find(pairs, std::less_equal(), &Pair::key) == pairs.end();
}

}  // namespace

PairFile::PairFile(const FileOptions& options)
    : options_(options), most_bytes_(apps::MemoryAllowance::OfThisProcess().Remaining() / 4 * 3) {}

absl::StatusOr<PairFile> PairFile::Read(apps::Input& input, const FileOptions& options) {
  PairFile file(options);
  std::string buffer;
  uint64_t number = 1;
  bool ends_with_cr = false;  // Its lines end with CR, and no LF.
  for (bool ended = false; !ended;) {
    const absl::StatusOr<std::string> bytes = input.Read(kReadBytes);
    if (!bytes.ok()) return bytes.status();
    ended = bytes->size() < kReadBytes;
    if (number == 1 && buffer.empty()) {
      ends_with_cr = bytes->find('\n') == bytes->npos && bytes->find('\r') != bytes->npos;
      file.laid_out_as_scan_ = !ends_with_cr;
    }
    buffer += *bytes;
    if (ends_with_cr) std::ranges::replace(buffer, '\r', '\n');
    size_t start = 0;
    while (start < buffer.size()) {
      const std::string_view rest = std::string_view(buffer).substr(start);
      const bool csv =
          options.quotes == FileOptions::Quotes::kCsv && number > options.header_lines.value_or(0);
      const std::string_view row = rest.substr(0, RowEnd(rest, csv));
      const bool has_newline = row.size() < rest.size();
      if (!has_newline && !ended && row.size() <= kLongestLine) break;
      if (const absl::Status status = file.AddRow(row, number, has_newline); !status.ok()) {
        return apps::WithContext(input.name(), AtLine(number, status));
      }
      number += 1 + std::ranges::count(row, '\n');
      start += row.size() + 1;
    }
    buffer.erase(0, start);
  }
  if (const absl::Status status = file.CheckUnambiguous(); !status.ok()) {
    return apps::WithContext(input.name(), status);
  }
  file.DropRepeats();
  return file;
}

absl::Status PairFile::AddRow(std::string_view row, uint64_t number, bool ended) {
  if (number == 1 && LooksLikeUtf16(row)) {
    return absl::InvalidArgumentError("it is UTF-16 or UTF-32; save it as UTF-8");
  }
  if (row.size() > kLongestLine) {
    return absl::InvalidArgumentError(absl::StrCat("it is over the limits of ", kMaxKeyBytes,
                                                   " bytes for a key and ", kMaxValueBytes,
                                                   " for a value"));
  }
  if (row == kUnfinishedDumpLine) {
    return absl::DataLossError("the scan that wrote this failed here, so pairs are missing");
  }
  std::string_view line = Trimmed(row);
  // A carriage return may hide further lines, which must not be skipped.
  if (number <= options_.header_lines.value_or(0) && line.find('\r') == line.npos) {
    return absl::OkStatus();
  }
  NoteLayout(row, line, number);
  if (IsBlank(line)) return absl::OkStatus();

  const bool has_tab = line.find('\t') != line.npos;
  const auto has_padding = [&] {
    return line.ends_with('\t') && line.find('\t') + 1 < line.size();
  };
  padded_ &= has_padding();
  if (options_.trailing_tabs == FileOptions::TrailingTabs::kDrop) {
    while (has_padding()) line.remove_suffix(1);
  }
  const bool csv =
      options_.quotes == FileOptions::Quotes::kCsv && has_tab && line.find('"') != line.npos;
  std::string scratch;
  absl::StatusOr<std::optional<Pair>> pair =
      csv ? ParseCsvRow(line, scratch) : ParseLine(line, scratch);
  if (!pair.ok()) {
    std::string message(pair.status().message());
    if (first_quoted_field_ != 0) {
      absl::StrAppend(&message, "; if line ", first_quoted_field_,
                      " has a spreadsheet's quotes, give --quotes csv");
    } else if (!has_tab && line.find_first_of(",;") != line.npos) {
      absl::StrAppend(&message,
                      "; if commas or semicolons separate its fields, save the file with tabs");
    }
    if (pairs_.empty() && !has_tab) {
      absl::StrAppend(&message, "; to skip a title and any header row, give --header-lines N");
    }
    return {pair.status().code(), message};
  }
  // The closing quote of "key" "value" shows that it is whole.
  if (!ended && has_tab && !row.ends_with('\r') && !options_.last_line_is_whole) {
    return absl::InvalidArgumentError(
        "it has no newline, so the file may have been cut short; if it is whole, give "
        "--last-line-whole");
  }
  return AddPair(**pair, number);
}

absl::Status PairFile::AddPair(const Pair& pair, uint64_t number) {
  if (absl::Status sizes = CheckSizes(pair.key.size(), pair.value.size()); !sizes.ok())
    return sizes;
  const uint64_t kept_bytes = blocks_.size() * kBlockBytes;
  if (pairs_.size() == kMostPairs || kept_bytes > kMostBytes) {
    return absl::ResourceExhaustedError(absl::StrCat("one load takes up to ", kMostPairs,
                                                     " pairs and ", apps::FormatSize(kMostBytes),
                                                     "; split the file"));
  }
  if (kept_bytes + pairs_.size() * kBytesPerPair > most_bytes_) {
    return absl::ResourceExhaustedError(
        "the file does not fit in the memory that this process may use; split it");
  }
  pairs_.push_back({Keep(pair.key), Keep(pair.value)});
  lines_.push_back(number);
  return absl::OkStatus();
}

void PairFile::NoteLayout(std::string_view row, std::string_view line, uint64_t number) {
  laid_out_as_scan_ &= row.size() == line.size() && !IsBlank(line);
  std::string scratch;
  const bool escaped =
      line.find('\t') == line.npos && !IsBlank(line) && ParseLine(line, scratch).ok();
  const Quoting quoting = escaped ? Quoting::kLiteral : QuotingOf(line);
  has_literal_quotes_ |= quoting == Quoting::kLiteral;
  if (pairs_.empty()) starts_escaped_ = escaped;
  if (quoting >= Quoting::kFields && first_quoted_field_ == 0 &&
      options_.quotes == FileOptions::Quotes::kUnknown) {
    first_quoted_field_ = number;
  }
}

absl::Status PairFile::CheckUnambiguous() const {
  const bool as_scanned = laid_out_as_scan_ && IsStrictlyOrdered(pairs_);
  // Release 0.1 dumped quotes unescaped. A quote that no spreadsheet would write shows that this is
  // such a dump.
  if (first_quoted_field_ != 0 && !(as_scanned && has_literal_quotes_)) {
    return AtLine(first_quoted_field_,
                  absl::InvalidArgumentError(
                      "a field is in double quotes; give --quotes csv to remove them, as for a "
                      "spreadsheet's file, or --quotes literal to store them"));
  }
  if (padded_ && !pairs_.empty() && options_.trailing_tabs == FileOptions::TrailingTabs::kUnknown) {
    return absl::InvalidArgumentError(
        "every line ends with an empty column; give --trailing-tabs drop to remove those, as for a "
        "spreadsheet's file, or --trailing-tabs keep to store the tabs in the values");
  }
  if (pairs_.empty() || starts_escaped_ || options_.header_lines == 0) return absl::OkStatus();
  if (options_.header_lines) {
    if (!NamesBothColumns(pairs_.front())) return absl::OkStatus();
    return AtLine(lines_.front(),
                  absl::InvalidArgumentError(absl::StrCat(
                      "it looks like a header row too; give --header-lines ", lines_.front(),
                      " to skip it, or write it as \"key\" \"value\" to store it")));
  }
  if (!LooksLikeHeader(pairs_, as_scanned)) return absl::OkStatus();
  // A title may have a header row below it.
  const bool two = pairs_.size() > 1 && NamesBothColumns(pairs_[1]);
  return AtLine(lines_.front(),
                absl::InvalidArgumentError(absl::StrCat(
                    "it looks like a header row or a title; give --header-lines ",
                    lines_[two ? 1 : 0], " to skip it, or --header-lines 0 to store it")));
}

std::string_view PairFile::Keep(std::string_view bytes) {
  if (blocks_.empty() || blocks_.back().size() + bytes.size() > kBlockBytes) {
    blocks_.emplace_back().reserve(kBlockBytes);
  }
  const std::string_view block = blocks_.back().append(bytes);
  return block.substr(block.size() - bytes.size());
}

void PairFile::DropRepeats() {
  absl::flat_hash_set<std::string_view> later_keys;
  later_keys.reserve(pairs_.size());
  size_t first_kept = pairs_.size();
  for (size_t i = pairs_.size(); i-- > 0;) {
    if (!later_keys.insert(pairs_[i].key).second) continue;
    --first_kept;
    pairs_[first_kept] = pairs_[i];
    lines_[first_kept] = lines_[i];
  }
  repeats_ = first_kept;
  pairs_.erase(pairs_.begin(), pairs_.begin() + static_cast<ptrdiff_t>(first_kept));
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<ptrdiff_t>(first_kept));
}

}  // namespace flit::masstree::cli
