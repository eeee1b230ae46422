// Quotes as spreadsheets write them in a file of tab-separated fields: around a whole field, which
// may then hold tabs and newlines, and with each quote inside it doubled.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/masstree/wire.h"

namespace flit::masstree::cli {

enum class Quoting : uint8_t {
  kNone,      // There are no quotes.
  kLiteral,   // There are quotes, but not where a spreadsheet would put them.
  kFields,    // A whole field is in quotes.
  kUnclosed,  // The last field opens a quote, so it may go on in the next line.
};

Quoting QuotingOf(std::string_view fields);

// The first field is the key, and the others, joined by tabs, are the value. The pair views
// `scratch`.
absl::StatusOr<Pair> ParseCsvRow(std::string_view row, std::string& scratch);

}  // namespace flit::masstree::cli
