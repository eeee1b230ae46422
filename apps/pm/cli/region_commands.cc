// `flit-pm info`, `get`, `verify` and `repair`.

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

constexpr uint64_t kReadBytes = 4 << 20;

struct InfoFlags : RegionFlags {
  bool write = false;
};

struct RangeFlags : RegionFlags {
  void AddRangeTo(apps::Command& command) {
    command.Size("--offset", offset, UINT64_MAX, "The first byte");
    command.OptionalSize("--length", length, 0,
                         "How many bytes, if not all the rest that is granted");
  }

  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

struct VerifyFlags : RangeFlags {
  std::optional<uint32_t> expected;
};

void DescribeReplicas(const Region& region, apps::Report& report) {
  int number = 0;
  for (const ReplicaInfo& replica : region.replicas()) {
    const std::string key = absl::StrCat("replicas.", ++number);
    report.Set(key + ".address", replica.address);
    report.Set(key + ".status", replica.status.ok() ? "ok" : std::string(replica.status.message()));
  }
}

absl::Status Info(const InfoFlags& flags, Connection& connection) {
  const Access access = flags.write ? Access::kReadWrite : Access::kRead;
  return connection.WithRegion(connection.Options(access), [&](Region& region) {
    const RegionInfo& info = region.info();
    apps::Report report;
    report.Set("region", flags.region);
    report.Set("size", info.size);
    DescribeService(info, report);
    report.Set("epoch", info.epoch);
    report.Set("granted.offset", info.range.offset);
    report.Set("granted.length", info.range.length);
    DescribeReplicas(region, report);
    report.Print(flags.json);
    return absl::OkStatus();
  });
}

// Opens exactly the range, so that the server refuses a bad one before anything is printed.
absl::Status WithRange(const RangeFlags& flags, Connection& connection,
                       const std::function<absl::Status(Region&, Range)>& use) {
  Range range = {flags.offset, flags.length.value_or(0)};
  if (!flags.length) {
    const absl::StatusOr<RegionInfo> info = connection.Inspect();
    if (!info.ok()) return info.status();
    range.length = info->range.end() - std::min(range.offset, info->range.end());
  }
  return connection.WithRegion(connection.Options(Access::kRead, range),
                               [&](Region& region) { return use(region, range); });
}

absl::Status Get(const RangeFlags& flags, Connection& connection) {
  return WithRange(flags, connection, [](Region& region, Range range) {
    absl::Status status;
    std::string bytes;
    for (uint64_t at = range.offset; status.ok() && at < range.end(); at += bytes.size()) {
      bytes.resize(std::min(range.end() - at, kReadBytes));
      status = region.Read(at, apps::AsWritableBytes(bytes));
      if (status.ok()) status = apps::Emit(bytes);
    }
    return status;
  });
}

std::string Hex(uint32_t crc32c) { return absl::StrFormat("%08x", crc32c); }

absl::Status ParseHex(std::string_view text, std::optional<uint32_t>& value) {
  const bool has_prefix = text.starts_with("0x") || text.starts_with("0X");
  const char* const end = text.data() + text.size();
  const auto [stop, error] =
      std::from_chars(text.data() + (has_prefix ? 2 : 0), end, value.emplace(), 16);
  if (error == std::errc() && stop == end) return absl::OkStatus();
  return absl::InvalidArgumentError("'" + std::string(text) + "' is not up to 8 hex digits");
}

absl::Status Verify(const VerifyFlags& flags, Connection& connection) {
  return WithRange(flags, connection, [&](Region& region, Range range) {
    const absl::StatusOr<uint32_t> crc32c = region.Checksum(range);
    if (!crc32c.ok()) return crc32c.status();
    absl::Status status;
    if (flags.json) {
      apps::Report report;
      report.Set("offset", range.offset);
      report.Set("length", range.length);
      report.Set("crc32c", Hex(*crc32c));
      report.Print(/*json=*/true);
    } else {
      status = apps::Emit(Hex(*crc32c) + "\n");
    }
    if (flags.expected.value_or(*crc32c) == *crc32c) return status;
    return absl::DataLossError("the CRC32C is " + Hex(*crc32c) + ", not " + Hex(*flags.expected));
  });
}

absl::Status Repair(const RegionFlags& flags, Connection& connection) {
  if (!flags.IsReplicated()) return apps::UsageError("name every replica, as in --connect A,B,C");
  return connection.WithRegion(connection.Options(Access::kReadWrite), [&](Region& region) {
    absl::Status status = region.Repair();
    apps::Report report;
    report.Set("repaired_bytes", region.stats().repaired_bytes);
    DescribeReplicas(region, report);
    report.Print(flags.json);
    return status;
  });
}

}  // namespace

void AddRegionCommands(apps::Program& program) {
  auto [get_command, get] = AddClientCommand(program, "get", "Copy a range to stdout", Get);
  get->AddRangeTo(get_command);

  auto [verify_command, verify] =
      AddClientCommand(program, "verify", "Print the CRC32C of a range's persistent copy", Verify);
  verify->AddRangeTo(verify_command);
  verify_command.Option(
      "--expect", "HEX", "", "Fail unless it is this",
      [verify](std::string_view text) { return ParseHex(text, verify->expected); });
  verify->AddJsonTo(verify_command);

  auto [info_command, info] =
      AddClientCommand(program, "info", "Print a region's size, durability, path and epoch", Info);
  info_command.Flag("--write", info->write,
                    "Show a writer's path; this fences the present writers");
  info->AddJsonTo(info_command);

  auto [repair_command, repair] = AddClientCommand(
      program, "repair",
      "Make the replicas equal, by a vote where they differ; this fences writers", Repair);
  repair->AddJsonTo(repair_command);
}

}  // namespace flit::pm::cli
