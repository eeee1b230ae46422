// `flit-masstree load`, which stores the pairs of a file.

#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/connection.h"
#include "flit/apps/masstree/cli/pair_file.h"
#include "flit/apps/masstree/cli/put_all.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {
namespace {

struct LoadFlags : ConnectionFlags {
  std::string path;
  FileOptions file;
};

absl::Status Store(const LoadFlags& flags, const PairFile& file, Endpoint& endpoint,
                   Client& client) {
  apps::CatchStopSignals();
  const PutOutcome outcome = PutAll(endpoint, client, file.pairs());
  if (!outcome.status.ok()) {
    return apps::WithContext(
        absl::StrCat("stopped at line ", file.LineOf(outcome.reached), ", with ", outcome.stored,
                     " of ", file.pairs().size(), " keys stored"),
        outcome.status);
  }
  apps::Report report;
  report.Set("stored", outcome.stored);
  report.Set("replaced", outcome.replaced);
  report.Set("repeated_lines", file.repeats());
  report.Print(flags.json);
  return absl::OkStatus();
}

absl::Status RunLoad(const LoadFlags& flags) {
  absl::StatusOr<apps::Input> input = apps::Input::Open(flags.path);
  if (!input.ok()) return input.status();
  // Read before starting the device, which a `scan` at the other end of a pipe may still be using.
  const absl::StatusOr<PairFile> file = PairFile::Read(*input, flags.file);
  if (!file.ok()) {
    return {file.status().code(), absl::StrCat(file.status().message(), " (nothing was stored)")};
  }
  return flags.WithClient(
      [&](Endpoint& endpoint, Client& client) { return Store(flags, *file, endpoint, client); });
}

}  // namespace

void AddLoadCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("load", "Check a file of lines as scan prints them, then store it", RunLoad);
  command.Operand("FILE", flags->path, "Key, tab and value on each line; - is standard input");
  FileOptions& file = flags->file;
  command.Option("--header-lines", "N", "", "Skip this many lines; 0 says that there is no header",
                 [&file](std::string_view text) {
                   const absl::StatusOr<uint64_t> count = apps::ParseCount(text);
                   if (count.ok()) file.header_lines = *count;
                   return count.status();
                 });
  command.Option("--quotes", "csv|literal", "",
                 "Remove the quotes around fields, as a spreadsheet does, or store them",
                 [&file](std::string_view text) {
                   file.quotes =
                       text == "csv" ? FileOptions::Quotes::kCsv : FileOptions::Quotes::kLiteral;
                   return text == "csv" || text == "literal"
                              ? absl::OkStatus()
                              : absl::InvalidArgumentError("it must be csv or literal");
                 });
  command.Option("--trailing-tabs", "drop|keep", "",
                 "Remove empty columns after the value, or store their tabs in it",
                 [&file](std::string_view text) {
                   file.trailing_tabs = text == "drop" ? FileOptions::TrailingTabs::kDrop
                                                       : FileOptions::TrailingTabs::kKeep;
                   return text == "drop" || text == "keep"
                              ? absl::OkStatus()
                              : absl::InvalidArgumentError("it must be drop or keep");
                 });
  command.Flag("--last-line-whole", file.last_line_is_whole,
               "Store a last line that has no newline");
  flags->AddTo(command);
}

}  // namespace flit::masstree::cli
