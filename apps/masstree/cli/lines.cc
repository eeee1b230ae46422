#include "flit/apps/masstree/cli/lines.h"

#include "absl/strings/ascii.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/masstree/cli/csv_quotes.h"

namespace flit::masstree::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kNowhere = std::string_view::npos;

bool HasLineEnd(std::string_view text) {
  return text.find('\n') != kNowhere || text.find('\r') != kNowhere;
}

// Removes a quoted word from the start of `text`, and gives what is between the quotes.
std::optional<std::string_view> TakeQuoted(std::string_view& text) {
  if (!text.starts_with('"')) return std::nullopt;
  for (size_t at = 1; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] != '"') continue;
    const std::string_view word = text.substr(1, at - 1);
    text.remove_prefix(at + 1);
    return word;
  }
  return std::nullopt;
}

absl::StatusOr<Pair> ParseQuoted(std::string_view line, std::string& scratch) {
  const std::optional<std::string_view> quoted_key = TakeQuoted(line);
  const bool spaced = line.starts_with(' ');
  if (spaced) line.remove_prefix(1);
  const std::optional<std::string_view> quoted_value = TakeQuoted(line);
  if (!quoted_key || !spaced || !quoted_value || !IsBlank(line)) {
    return absl::InvalidArgumentError("it has no tab between a key and a value");
  }
  const absl::StatusOr<std::string> key = apps::Unescape(*quoted_key);
  if (!key.ok()) return key.status();
  const absl::StatusOr<std::string> value = apps::Unescape(*quoted_value);
  if (!value.ok()) return value.status();
  scratch = *key + *value;
  const std::string_view both = scratch;
  return Pair{both.substr(0, key->size()), both.substr(key->size())};
}

}  // namespace

bool IsBlank(std::string_view text) { return text.find_first_not_of(" \t") == kNowhere; }

std::string_view Trimmed(std::string_view line) {
  // Removed from any line, because files may have been concatenated.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

bool FitsPlainLine(const Pair& pair) {
  if (pair.key.starts_with('"') || QuotingOf(pair.value) >= Quoting::kFields) return false;
  if (pair.value.ends_with('\t')) return false;
  return pair.key.find('\t') == kNowhere && !HasLineEnd(pair.key) && !HasLineEnd(pair.value) &&
         !(IsBlank(pair.key) && IsBlank(pair.value)) && !pair.key.starts_with(kByteOrderMark) &&
         !LooksLikeUtf16(std::string(pair.key.substr(0, 4)) + '\t' +
                         std::string(pair.value.substr(0, 4)));
}

void AppendPlainLine(const Pair& pair, std::string& text) {
  text.append(pair.key).append(1, '\t').append(pair.value).append(1, '\n');
}

void AppendQuotedLine(const Pair& pair, std::string& text) {
  text.append(apps::Quote(pair.key)).append(1, ' ').append(apps::Quote(pair.value)).append(1, '\n');
}

bool LooksLikeUtf16(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) return true;
  // Keys may hold zero bytes, so without a byte order mark, two whole ASCII characters must match.
  const auto is_ascii = [line](size_t low, size_t high) {
    return line[high] == '\0' && (absl::ascii_isprint(line[low]) || line[low] == '\t');
  };
  return line.size() >= 4 &&
         ((is_ascii(0, 1) && is_ascii(2, 3)) || (is_ascii(1, 0) && is_ascii(3, 2)));
}

absl::StatusOr<std::optional<Pair>> ParseLine(std::string_view line, std::string& scratch) {
  line = Trimmed(line);
  if (IsBlank(line)) return std::optional<Pair>();
  // Without this check, a file whose lines end with CR alone would load as one long value.
  if (HasLineEnd(line)) {
    return absl::InvalidArgumentError("it holds a carriage return; end lines with LF or CRLF");
  }
  const size_t tab = line.find('\t');
  const absl::StatusOr<Pair> pair = tab == kNowhere
                                        ? ParseQuoted(line, scratch)
                                        : Pair{line.substr(0, tab), line.substr(tab + 1)};
  if (!pair.ok()) return pair.status();
  const absl::Status sizes = CheckSizes(pair->key.size(), pair->value.size());
  if (!sizes.ok()) return sizes;
  return std::optional(*pair);
}

}  // namespace flit::masstree::cli
