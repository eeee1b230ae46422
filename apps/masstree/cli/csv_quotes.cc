#include "flit/apps/masstree/cli/csv_quotes.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_replace.h"

namespace flit::masstree::cli {
namespace {

struct Field {
  std::string_view text;  // With its quotes.
  Quoting quoting;
};

// The field at the start of `row`.
Field FirstField(std::string_view row) {
  if (row.starts_with('"')) {
    size_t quote = row.find('"', 1);
    while (quote != row.npos && row.substr(quote).starts_with("\"\""))
      quote = row.find('"', quote + 2);
    if (quote == row.npos) return {row, Quoting::kUnclosed};
    if (quote + 1 == row.size() || row[quote + 1] == '\t') {
      return {row.substr(0, quote + 1), Quoting::kFields};
    }
  }
  const std::string_view text = row.substr(0, row.find('\t'));
  return {text, text.find('"') == text.npos ? Quoting::kNone : Quoting::kLiteral};
}

template <typename Visit>
void ForEachField(std::string_view row, Visit visit) {
  for (size_t at = 0; at <= row.size();) {
    const Field field = FirstField(row.substr(at));
    visit(field);
    at += field.text.size() + 1;
  }
}

}  // namespace

Quoting QuotingOf(std::string_view fields) {
  Quoting most = Quoting::kNone;
  if (fields.find('"') == fields.npos) return most;
  ForEachField(fields, [&](const Field& field) { most = std::max(most, field.quoting); });
  return most;
}

absl::StatusOr<Pair> ParseCsvRow(std::string_view row, std::string& scratch) {
  if (QuotingOf(row) == Quoting::kUnclosed) {
    return absl::InvalidArgumentError("it opens a quote that is never closed");
  }
  scratch.clear();
  std::optional<size_t> key_size;
  ForEachField(row, [&](const Field& field) {
    if (field.quoting == Quoting::kFields) {
      scratch += absl::StrReplaceAll(std::string(field.text.substr(1, field.text.size() - 2)),
                                     {{"\"\"", "\""}});
    } else {
      scratch += field.text;
    }
    if (!key_size) key_size = scratch.size();
    scratch += '\t';
  });
  scratch.pop_back();
  if (key_size == scratch.size()) {
    return absl::InvalidArgumentError("it has no tab between a key and a value");
  }
  const std::string_view both = scratch;
  return Pair{both.substr(0, *key_size), both.substr(*key_size + 1)};
}

}  // namespace flit::masstree::cli
