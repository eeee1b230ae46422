// `flit-pm put`, which copies a file into a region durably.

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/pm/client/log_format.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::pm::cli {
namespace {

constexpr uint64_t kWriteBytes = 1 << 20;
// Bounds both the memory in use and the time that any one sync takes.
constexpr uint64_t kDrainBytes = 32 * kWriteBytes;

struct PutFlags : RegionFlags {
  FlushType flush_type() const {
    if (flush == NameOf(FlushType::kVisibility)) return FlushType::kVisibility;
    return flush == NameOf(FlushType::kDeep) ? FlushType::kDeep : FlushType::kPersistence;
  }

  uint64_t offset = 0;
  std::string file;
  std::string flush = NameOf(FlushType::kPersistence);
  bool verify = false;
  bool overwrite = false;
};

absl::Status Copy(const PutFlags& flags, apps::Input& input, Range range, Endpoint& endpoint,
                  Region& region) {
  apps::Progress progress("put");
  uint32_t crc32c = 0;
  for (uint64_t sent = 0; sent < range.length;) {
    const uint64_t wanted = std::min(range.length - sent, kWriteBytes);
    const absl::StatusOr<std::string> bytes = input.Read(wanted);
    if (!bytes.ok()) return bytes.status();
    if (bytes->size() < wanted) return absl::AbortedError(input.name() + " shrank as it was read");
    if (flags.verify) crc32c = Crc32c(apps::AsBytes(*bytes), crc32c);
    absl::Status status = region.Write(range.offset + sent, apps::AsBytes(*bytes));
    sent += wanted;
    if (status.ok() && (sent % kDrainBytes == 0 || sent == range.length)) {
      status = region.Drain(flags.flush_type());
    }
    if (!status.ok()) return status;
    endpoint.Poll();
    progress.Show(static_cast<double>(sent) / static_cast<double>(range.length), "");
  }
  return flags.verify ? region.Verify(range, crc32c) : absl::OkStatus();
}

// The widest range that this client may read to find the header of a log that overlaps `range`.
absl::StatusOr<Range> RangeToSearch(Range range, uint64_t size, Connection& connection) {
  absl::Status failure;
  const auto granted = [&](uint64_t start, uint64_t end) {
    const absl::Status status =
        connection.WithRegion(connection.Options(Access::kRead, Range{start, end - start}),
                              [](Region&) { return absl::OkStatus(); });
    if (!absl::IsPermissionDenied(status)) failure.Update(status);
    return status.ok();
  };
  uint64_t end = std::min(size, range.end() + internal::kLogHeaderBytes);
  if (granted(0, end)) return Range{0, end};
  if (failure.ok() && !granted(range.offset, end)) end = range.end();
  // Bisects for the first byte of the grant.
  uint64_t low = 0;
  for (uint64_t high = range.offset; low < high && failure.ok();) {
    const uint64_t middle = low + (high - low) / 2;
    if (granted(middle, end)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  if (!failure.ok()) return failure;
  return Range{low, end - low};
}

// A log may start at any multiple of 8, and only its header shows it, so this reads all of the
// handle's range.
absl::Status CheckSparesLogs(Range range, Region& region) {
  apps::Progress progress("looking for logs");
  const RegionInfo& info = region.info();
  const uint64_t first = (info.range.offset + 7) / 8 * 8;
  constexpr uint64_t kStep = kWriteBytes - internal::kLogHeaderBytes;
  std::string bytes;
  for (uint64_t offset = first; offset < range.end(); offset += kStep) {
    bytes.resize(std::min(kWriteBytes, info.range.end() - offset));
    if (absl::Status read = region.Read(offset, apps::AsWritableBytes(bytes)); !read.ok())
      return read;
    for (size_t at = 0; at + internal::kLogHeaderBytes <= bytes.size(); at += 8) {
      if (apps::LoadField<uint64_t>(&bytes[at]) != internal::kLogMagic) continue;
      const uint64_t start = offset + at;
      const absl::StatusOr<internal::LogHeader> header =
          internal::ParseLogHeader(bytes.substr(at, internal::kLogHeaderBytes));
      // A bad header is a damaged log where logs usually start, and elsewhere just data.
      if (!header.ok() && start != first && start != range.offset) continue;
      const Range log = {
          start, header.ok() ? internal::kLogHeaderBytes + header->capacity : info.size - start};
      if (!log.Overlaps(range)) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "the ", log.length, " bytes from offset ", log.offset,
          " hold a log, which put would destroy; use log-append, or give --overwrite"));
    }
    progress.Show(static_cast<double>(offset - first) / static_cast<double>(info.range.length), "");
  }
  return absl::OkStatus();
}

// Makes every check before opening the region to write, since that fences other writers.
absl::Status Put(const PutFlags& flags, Connection& connection) {
  const bool must_persist = flags.flush_type() != FlushType::kVisibility;
  if (flags.verify && !must_persist) {
    return apps::UsageError("--verify reads the persistent copy, so it needs a stronger --flush");
  }
  absl::StatusOr<apps::Input> input = apps::Input::Open(flags.file);
  if (!input.ok()) return input.status();
  const absl::StatusOr<RegionInfo> info = connection.Inspect();
  if (!info.ok()) return info.status();
  if (absl::Status status = CheckDurable(*info); must_persist && !status.ok()) return status;

  const absl::StatusOr<uint64_t> length =
      input->Measure(info->size - std::min(flags.offset, info->size));
  if (!length.ok()) return length.status();
  const Range range = {flags.offset, *length};
  if (!Range{0, info->size}.Contains(range)) {
    return absl::OutOfRangeError(absl::StrCat("out of range: at offset ", flags.offset, ", ",
                                              input->name(), " would end past the region's ",
                                              info->size, " bytes"));
  }
  if (range.length == 0) return absl::OkStatus();
  if (!flags.overwrite) {
    const absl::StatusOr<Range> searched =
        flags.IsReplicated() ? Range{0, info->size} : RangeToSearch(range, info->size, connection);
    if (!searched.ok()) return searched.status();
    absl::Status status =
        connection.WithRegion(connection.Options(Access::kRead, *searched),
                              [&](Region& region) { return CheckSparesLogs(range, region); });
    if (!status.ok()) return status;
  }
  // Replicas have one writer, for the whole region.
  const Range opened = flags.IsReplicated() ? Range{0, info->size} : range;
  return connection.WithRegion(connection.Options(Access::kReadWrite, opened), [&](Region& region) {
    return Copy(flags, *input, range, connection.endpoint(), region);
  });
}

}  // namespace

void AddPutCommand(apps::Program& program) {
  auto [command, flags] = AddClientCommand(
      program, "put", "Write a file into a region; status 0 means that it is durable", Put);
  command.Size("--offset", flags->offset, UINT64_MAX, "Where its first byte goes");
  command.Require("--offset");
  command.Choice("--flush", flags->flush, {"visibility", "persistence", "deep"},
                 "How far the bytes must get; visibility is not durable");
  command.Flag("--verify", flags->verify, "Then have the server check the persistent copy");
  command.Flag("--overwrite", flags->overwrite, "Do not look for a log, and write even over one");
  command.Operand("FILE", flags->file, "What to write; - is standard input");
}

}  // namespace flit::pm::cli
