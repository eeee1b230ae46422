#include "flit/apps/masstree/cli/header_row.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace flit::masstree::cli {
namespace {

constexpr size_t kLongestLabel = 200;
// Fewer lines than these are too often in order by chance.
constexpr size_t kLeastSortedLines = 4;

constexpr std::string_view kColumnNames[] = {
    "address",     "amount",    "code",   "column", "content", "count", "data",   "date",
    "description", "email",     "field",  "id",     "item",    "k",     "key",    "keys",
    "label",       "name",      "number", "price",  "score",   "sku",   "status", "text",
    "time",        "timestamp", "title",  "total",  "type",    "url",   "user",   "username",
    "v",           "val",       "value",  "values", "word"};

// Words, as opposed to a number or an identifier such as "row17".
bool IsLabel(std::string_view text) {
  const auto is_letter = [](char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); };
  return text.size() <= kLongestLabel && std::ranges::any_of(text, is_letter) &&
         text.find_first_of("0123456789\"") == text.npos &&
         std::ranges::none_of(text, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); });
}

bool HasDigit(std::string_view text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

// Such as "Key", "user_id" or "Price (EUR)".
bool IsColumnName(std::string_view text) {
  if (!IsLabel(text)) return false;
  const std::vector<std::string> words = absl::StrSplit(
      absl::AsciiStrToLower(std::string(text)), absl::ByAnyChar(" \t_-#()"), absl::SkipEmpty());
  return words.size() <= 3 && std::ranges::find_first_of(words, kColumnNames) != words.end();
}

// Whether `first` is words, above a column whose every entry has a digit or is empty.
bool LabelsNumbers(const Pair& first, std::span<const Pair> rest) {
  if (rest.empty() || !IsLabel(first.key) || !IsLabel(first.value)) return false;
  return std::ranges::all_of(rest, HasDigit, &Pair::key) ||
         (HasDigit(rest.front().value) && std::ranges::all_of(rest, [](const Pair& pair) {
            return pair.value.empty() || HasDigit(pair.value);
          }));
}

// A spreadsheet pads a title with empty fields.
bool IsPaddedTitle(const Pair& pair) {
  return !pair.key.empty() && pair.value.size() <= kLongestLabel &&
         pair.value.find_first_not_of('\t') == pair.value.npos;
}

}  // namespace

bool NamesBothColumns(const Pair& pair) {
  return IsColumnName(pair.key) && IsColumnName(pair.value);
}

bool LooksLikeHeader(std::span<const Pair> pairs, bool as_scanned) {
  if (pairs.empty()) return false;
  const Pair& first = pairs.front();
  const std::span<const Pair> rest = pairs.subspan(1);
  if (NamesBothColumns(first) || (rest.size() >= 2 && LabelsNumbers(first, rest))) return true;
  if (rest.empty()) return false;
  if (IsPaddedTitle(first) && NamesBothColumns(rest.front())) return true;
  if (as_scanned) return false;
  if (IsPaddedTitle(first)) return !IsPaddedTitle(rest.front());
  if (!IsLabel(first.key) || !IsLabel(first.value)) return false;
  const bool alone_out_of_order = rest.size() >= kLeastSortedLines &&
                                  first.key > rest.front().key &&
                                  std::ranges::is_sorted(rest, {}, &Pair::key);
  return IsColumnName(first.key) || IsColumnName(first.value) || LabelsNumbers(first, rest) ||
         alone_out_of_order;
}

bool MayLookLikeHeader(std::span<const Pair> first_page) {
  // A page that large values have cut short hides the third pair, but never the second.
  const std::span<const Pair> start = first_page.first(std::min<size_t>(first_page.size(), 3));
  if (start.size() == 2 && start[1].value.size() > kLongestLabel &&
      LabelsNumbers(start[0], start.subspan(1))) {
    return true;
  }
  return LooksLikeHeader(start, /*as_scanned=*/true);
}

}  // namespace flit::masstree::cli
