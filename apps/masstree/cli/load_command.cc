#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/report.h"
#include "flit/apps/common/stop_signal.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/connection.h"
#include "flit/apps/masstree/cli/pair_file.h"
#include "flit/apps/masstree/cli/put_all.h"

namespace flit::masstree::cli {
namespace {

struct LoadFlags : ConnectionFlags {
  std::string path;
};

// Some exports quote every field. But keys may hold quotes too, so they stay.
void WarnOfQuotedKeys(std::span<const Pair> pairs) {
  const auto is_quoted = [](const Pair& pair) {
    return pair.key.size() > 1 && pair.key.starts_with('"') && pair.key.ends_with('"');
  };
  if (pairs.empty() || !std::ranges::all_of(pairs, is_quoted)) return;
  apps::PrintNote("every key is in double quotes, which were stored as part of it");
}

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
  WarnOfQuotedKeys(file.pairs());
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
  // Before the device starts, which the `scan` at the other end of a pipe may still be using.
  const absl::StatusOr<PairFile> file = PairFile::Read(*input);
  if (!file.ok()) {
    return {file.status().code(), absl::StrCat(file.status().message(), " (nothing was stored)")};
  }
  return flags.WithClient(
      [&](Endpoint& endpoint, Client& client) { return Store(flags, *file, endpoint, client); });
}

}  // namespace

void AddLoadCommand(apps::Program& program) {
  const auto flags = std::make_shared<LoadFlags>();
  apps::Command command =
      program.Add("load", "Check a file of lines as scan prints them, then store it",
                  [flags] { return RunLoad(*flags); });
  command.Operand("FILE", flags->path, "Key, tab and value on each line; - is standard input");
  flags->AddTo(command);
}

}  // namespace flit::masstree::cli
