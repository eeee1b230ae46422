// `flit-raft list` and `watch`.

#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/connection.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/later.h"

namespace flit::raft::cli {
namespace {

constexpr size_t kOutputBytes = 64 << 10;

struct PrefixFlags : apps::ClientFlags {
  void AddTo(apps::Command& command) {
    command.OptionalOperand("PREFIX", prefix, "What the keys start with; by default, anything");
    AddJsonTo(command);
    ClientFlags::AddTo(command, kDefaultPort);
  }

  std::string prefix;
  bool with_values = false;
  std::optional<Index> after;
  uint64_t count = 0;
};

// Plain text stands as it is. Anything else is quoted, so that a line is always one key.
std::string Field(std::string_view bytes) {
  const bool is_plain = !bytes.empty() && !bytes.starts_with('"') &&
                        apps::OneLine(bytes) == bytes && apps::IsPrintable(bytes) &&
                        bytes.find('\t') == std::string_view::npos;
  return is_plain ? std::string(bytes) : apps::Quote(bytes);
}

std::string JsonPair(std::string_view key, std::string_view value, bool with_value) {
  return apps::JsonMember("key", key) + (with_value ? "," + apps::JsonMember("value", value) : "");
}

absl::Status PrintListing(const PrefixFlags& flags, const Listing& listing) {
  std::string text = flags.json ? absl::StrCat("{\"index\":", listing.index, ",\"pairs\":[") : "";
  const char* separator = "";
  for (const auto& [key, value] : listing.pairs) {
    text += flags.json
                ? absl::StrCat(std::exchange(separator, ","), "{",
                               JsonPair(key, value, flags.with_values), "}")
                : absl::StrCat(Field(key), flags.with_values ? "\t" + Field(value) : "", "\n");
    if (text.size() < kOutputBytes) continue;
    if (absl::Status status = apps::Emit(text); !status.ok()) return status;
    text.clear();
  }
  if (flags.json) absl::StrAppend(&text, "],\"count\":", listing.pairs.size(), "}\n");
  return apps::Emit(text);
}

absl::Status ListKeys(const PrefixFlags& flags) {
  return WithClient(flags, [&](apps::Client& link, Client& client) {
    const auto listing = apps::Block<absl::StatusOr<Listing>>(link.endpoint, [&](auto done) {
      client.List(flags.prefix, flags.with_values, std::move(done));
    });
    return listing.ok() ? PrintListing(flags, *listing) : listing.status();
  });
}

std::string LineOf(const Change& change, bool json) {
  const char* const verb = change.deleted ? "delete" : "put";
  if (json) {
    return absl::StrCat("{\"index\":", change.index, ",\"change\":\"", verb, "\",",
                        JsonPair(change.key, change.value, !change.deleted), "}\n");
  }
  return absl::StrCat(change.index, "\t", verb, "\t", Field(change.key),
                      change.deleted ? "" : "\t" + Field(change.value), "\n");
}

absl::Status WatchKeys(const PrefixFlags& flags) {
  std::string text;
  uint64_t changes = 0;
  std::optional<absl::Status> end;
  const auto is_counted_out = [&] { return flags.count != 0 && changes == flags.count; };
  return WithClient(flags, [&](apps::Client& link, Client& client) {
    apps::CatchStopSignals();
    client.Watch(
        flags.prefix, flags.after,
        {.on_start =
             [](Index index) { apps::PrintNote(absl::StrCat("watching after index ", index)); },
         .on_change =
             [&](const Change& change) {
               text += LineOf(change, flags.json);
               ++changes;
               return is_counted_out() ? absl::CancelledError() : absl::OkStatus();
             },
         .done = [&](const absl::Status& status) { end = status; }});
    absl::Status status;
    while (status.ok() && !end && !apps::StopRequested()) {
      link.endpoint.RunOnce(std::chrono::milliseconds(50));
      status = apps::Emit(std::exchange(text, {}));
    }
    if (end && !is_counted_out()) status.Update(*end);
    return status;
  });
}

}  // namespace

void AddPrefixCommands(apps::Program& program) {
  auto [list, list_flags] =
      program.Add("list", "Print the keys that start with a prefix, in order", ListKeys);
  list.Flag("--values", list_flags->with_values, "Print each value after its key and a tab");
  list_flags->AddTo(list);

  auto [watch, flags] =
      program.Add("watch", "Print each change to the keys that start with a prefix", WatchKeys);
  watch.Option("--after", "INDEX", "now", "Start after this index, as from list --json",
               [&after = flags->after](std::string_view text) {
                 return absl::SimpleAtoi(std::string(text), &after.emplace()) &&
                                *after != WatchRequest::kNow
                            ? absl::OkStatus()
                            : absl::InvalidArgumentError("give a whole number");
               });
  watch.Count("--count", flags->count, 1, UINT64_MAX, "Stop after this many changes");
  flags->AddTo(watch);
}

}  // namespace flit::raft::cli
