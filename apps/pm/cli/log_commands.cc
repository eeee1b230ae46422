// `flit-pm log-append`, `log-read` and `log-trim`.

#include <optional>
#include <string>

#include "flit/apps/cli/output.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/pm/cli/line_appender.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

struct AppendFlags : RegionFlags {
  bool no_verify = false;
};

struct ReadFlags : RegionFlags {
  std::optional<uint64_t> from;
};

struct TrimFlags : RegionFlags {
  std::optional<uint64_t> before;
  bool all = false;
};

absl::Status Append(const AppendFlags& flags, Connection& connection) {
  const auto append = [&](Log& log) { return AppendLines(connection.endpoint(), log); };
  return connection.WithLog(connection.Options(Access::kReadWrite), append,
                            {.verify = !flags.no_verify});
}

absl::Status Read(const ReadFlags& flags, Connection& connection) {
  return connection.WithLog(connection.Options(Access::kRead), [&](Log& log) {
    // Stop at the current end, or a busy writer could keep this going for ever.
    const uint64_t end = log.end();
    uint64_t position = flags.from.value_or(log.begin());
    do {
      const absl::StatusOr<LogPage> page = log.Read(position);
      if (!page.ok()) return page.status();
      std::string lines;
      for (const LogRecord& record : page->records) lines.append(record.bytes).push_back('\n');
      if (absl::Status status = apps::Emit(lines); !status.ok() || lines.empty()) return status;
      position = page->next;
    } while (position < end);
    return absl::OkStatus();
  });
}

absl::Status Trim(const TrimFlags& flags, Connection& connection) {
  if (!flags.before && !flags.all) return apps::UsageError("give --before POSITION, or --all");
  if (flags.before) {
    // Check the position as a reader first, so that a bad one does not fence the writer.
    absl::Status status = connection.WithLog(connection.Options(Access::kRead), [&](Log& log) {
      return *flags.before <= log.begin() ? absl::OkStatus() : log.Read(*flags.before, 0).status();
    });
    if (!status.ok()) return status;
  }
  return connection.WithLog(connection.Options(Access::kReadWrite), [&](Log& log) {
    if (absl::Status status = log.Trim(flags.before.value_or(log.end())); !status.ok()) {
      return status;
    }
    apps::Report report;
    report.Set("begin", log.begin());
    report.Set("end", log.end());
    report.Set("capacity", log.capacity());
    report.Print(flags.json);
    return absl::OkStatus();
  });
}

}  // namespace

void AddLogCommands(apps::Program& program) {
  auto [append_command, append] =
      AddClientCommand(program, "log-append",
                       "Append each line of stdin; print its position once it is durable", Append);
  append_command.Flag("--no-verify", append->no_verify,
                      "Commit without checking the persistent copy");

  auto [read_command, read] =
      AddClientCommand(program, "log-read", "Print each record on a line", Read);
  read_command.OptionalSize("--from", read->from, 0, "A record's position, if not the first's");

  auto [trim_command, trim] =
      AddClientCommand(program, "log-trim",
                       "Drop old records, to reuse their space; this fences the appender", Trim);
  trim_command.OptionalSize("--before", trim->before, 0,
                            "The position of the first record to keep");
  trim_command.Flag("--all", trim->all, "Keep none");
  trim_command.Exclusive("--before", "--all");
  trim->AddJsonTo(trim_command);
}

}  // namespace flit::pm::cli
