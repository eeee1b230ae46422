// `flit-masstree scan`, which prints pairs in order.

#include <unistd.h>

#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/masstree/cli/blocking.h"
#include "flit/apps/masstree/cli/commands.h"
#include "flit/apps/masstree/cli/connection.h"
#include "flit/apps/masstree/cli/header_row.h"
#include "flit/apps/masstree/cli/lines.h"
#include "flit/apps/support/errors.h"

namespace flit::masstree::cli {
namespace {

struct ScanFlags : KeyedFlags {
  ScanRequest request;
};

// Holds one page at a time, so that a scan of any length takes little memory.
class Printer {
 public:
  explicit Printer(bool json) : json_(json) {}

  absl::Status Print(std::span<const Pair> page) {
    std::string text;
    for (const Pair& pair : page) {
      json_ ? AppendJson(pair, text)
            : AppendLine(pair, pairs_ == 0 && MayLookLikeHeader(page), text);
      ++pairs_;
    }
    return apps::Emit(text);
  }

  absl::Status Finish() const {
    if (quoted_ > 0) {
      apps::PrintNote(absl::StrCat("lines written as \"key\" \"value\", with escapes, which load ",
                                   "reads back: ", quoted_));
    }
    if (!json_) return absl::OkStatus();
    return apps::Emit(absl::StrCat(pairs_ == 0 ? kOpening : "", "],\"count\":", pairs_, "}\n"));
  }

  // Ends an unfinished dump with a line that `load` refuses.
  void Abandon() const {
    if (!json_ && pairs_ > 0) apps::Emit(kUnfinishedDumpLine + std::string("\n")).IgnoreError();
  }

 private:
  static constexpr char kOpening[] = "{\"pairs\":[";

  void AppendJson(const Pair& pair, std::string& text) const {
    absl::StrAppend(&text, pairs_ == 0 ? kOpening : ",", "{", apps::JsonMember("key", pair.key),
                    ",", apps::JsonMember("value", pair.value), "}");
  }

  void AppendLine(const Pair& pair, bool like_header, std::string& text) {
    const bool harmless =
        !terminal_ || (apps::IsPrintable(pair.key) && apps::IsPrintable(pair.value));
    if (harmless && !like_header && FitsPlainLine(pair)) return AppendPlainLine(pair, text);
    AppendQuotedLine(pair, text);
    ++quoted_;
  }

  bool json_;
  bool terminal_ = isatty(STDOUT_FILENO) != 0;
  uint64_t pairs_ = 0;
  uint64_t quoted_ = 0;
};

absl::Status Scan(const ScanFlags& flags, BlockingClient client) {
  Printer printer(flags.json);
  absl::Status printed;
  absl::Status status = client.Scan(flags.request, [&](std::span<const Pair> page) {
    printed = printer.Print(page);
    return printed.ok();
  });
  if (!status.ok() && printed.ok()) printer.Abandon();
  status.Update(printed);
  return status.ok() ? printer.Finish() : status;
}

absl::Status RunScan(ScanFlags& flags) {
  if (std::optional<std::string>& start = flags.request.start) {
    if (absl::Status status = flags.Decode("START", *start); !status.ok()) return status;
    const absl::Status size = CheckSizes(start->size());
    if (!size.ok()) return apps::UsageError(std::string(size.message()));
  }
  return flags.WithClient(
      [&](Endpoint& endpoint, Client& client) { return Scan(flags, {endpoint, client}); });
}

}  // namespace

void AddScanCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("scan", "Print keys in order: key, tab and value on a line", RunScan);
  ScanRequest& request = flags->request;
  command.Option("START", "", "", "Where to start, inclusive; without it, the first or last key",
                 [&request](std::string_view text) {
                   request.start = text;
                   return absl::OkStatus();
                 });
  command.Option("--count", "N", "all", "The most pairs to print",
                 [&request](std::string_view text) {
                   const absl::StatusOr<uint64_t> count = apps::ParseCount(text);
                   if (count.ok()) request.count = *count;
                   return count.status();
                 });
  command.Flag("--reverse", request.reverse, "Go from START down");
  flags->AddTo(command);
}

}  // namespace flit::masstree::cli
