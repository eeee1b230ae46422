// Opening and reading a log.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/client/log_state.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

constexpr uint64_t kLeastLogBytes = 2 * kLogHeaderBytes;
constexpr uint64_t kMostPageBytes = 64 << 20;

uint32_t SumOfZeros(uint64_t length) {
  const std::vector<std::byte> zeros(std::min<uint64_t>(length, kMostData));
  uint32_t sum = 0;
  ForEachPiece({0, length}, [&](Range piece, bool /*last*/) {
    sum = Crc32c(std::span(zeros).first(piece.length), sum);
  });
  return sum;
}

}  // namespace

LogState::LogState(Region region, std::shared_ptr<RegionState> state, const LogOptions& options)
    : region_(std::move(region)), state_(std::move(state)), options_(options) {}

Task<absl::StatusOr<Log>> LogState::Recover() {
  Log log(shared_from_this());
  state_->after_close = [weak = weak_from_this()] {
    if (const std::shared_ptr<LogState> self = weak.lock()) self->CommitGroup();
  };
  const Range range = state_->info.range;
  if (range.offset % 8 != 0 || range.length < kLeastLogBytes) {
    co_return absl::InvalidArgumentError(absl::StrCat(
        "a log needs at least ", kLeastLogBytes, " bytes, from an offset that is a multiple of 8"));
  }
  const bool writes = state_->info.access == Access::kReadWrite;
  if (writes && state_->info.durability == Durability::kNone) co_return VolatileError();
  header_.capacity = (range.length - kLogHeaderBytes) / 8 * 8;

  absl::Status status = co_await Refresh();
  if (status.ok() && !formatted_) status = co_await CheckBlank();
  if (!status.ok()) co_return status;
  pushed_head_ = header_.head;
  next_position_ = header_.tail;
  if (writes && formatted_) {
    // The last writer may have left these visible but not durable, and appends will build on them.
    state_->PushAtomicWrite(base(), kLogMagic).IgnoreError();
    state_->PushAtomicWrite(base() + kHeadOffset, PositionWord(header_.head)).IgnoreError();
    state_->PushAtomicWrite(base() + kTailOffset, PositionWord(header_.tail)).IgnoreError();
    const apps::Later<absl::Status> drained;
    region_.Drain(FlushType::kPersistence, drained.Callback());
    status = co_await drained;
    if (!status.ok()) co_return status;
  }
  co_return log;
}

Task<absl::Status> LogState::Refresh() {
  std::string bytes(kLogHeaderBytes, 0);
  const apps::Later<absl::Status> read;
  region_.Read(base(), apps::AsWritableBytes(bytes), read.Callback());
  const absl::Status status = co_await read;
  if (!status.ok()) co_return status;
  if (!formatted_ && IsUnfinishedLogHeader(bytes, header_.capacity)) co_return absl::OkStatus();
  const absl::StatusOr<LogHeader> header = ParseLogHeader(bytes);
  if (!header.ok()) co_return header.status();
  if (header->capacity > state_->info.range.length - kLogHeaderBytes) {
    co_return absl::FailedPreconditionError("the log is longer than the handle's range");
  }
  formatted_ = true;
  header_ = *header;
  co_return absl::OkStatus();
}

Task<absl::Status> LogState::CheckBlank() {
  const Range ring = {base() + kLogHeaderBytes, header_.capacity};
  const apps::Later<absl::StatusOr<uint32_t>> summed;
  region_.Checksum(ring, summed.Callback());
  const absl::StatusOr<uint32_t> sum = co_await summed;
  if (!sum.ok() || *sum == SumOfZeros(ring.length)) co_return sum.status();
  // Another client may have made the first append just now.
  const absl::Status status = co_await Refresh();
  if (!status.ok() || formatted_) co_return status;
  co_return absl::FailedPreconditionError("the region is neither a log nor blank");
}

Task<absl::StatusOr<std::string>> LogState::ReadRing(uint64_t position, uint64_t length) {
  std::string bytes(length, 0);
  const apps::Later<absl::Status> read;
  // Reads complete in order, and if one fails so does the next.
  ForEachPart(position, length, [&](Range part, uint64_t before) {
    region_.Read(part.offset, apps::AsWritableBytes(bytes).subspan(before, part.length),
                 before + part.length == length ? read.Callback() : Region::Done());
  });
  absl::Status status = co_await read;
  status.Update(state_->refusal);
  if (!status.ok()) co_return status;
  co_return bytes;
}

absl::Status LogState::CheckPosition(uint64_t position) const {
  if (position >= header_.head && position <= header_.tail) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(
      "position ", position, position < header_.head ? " has been trimmed" : " is past the end",
      ": the log runs from ", header_.head, " to ", header_.tail));
}

Task<absl::StatusOr<LogPage>> LogState::Read(uint64_t position, size_t max_bytes) {
  const std::shared_ptr<LogState> self = shared_from_this();
  const bool follows = state_->info.access == Access::kRead;
  absl::Status status = state_->status();
  if (follows) status = co_await Refresh();
  status.Update(CheckPosition(position));
  if (!status.ok()) co_return status;
  LogPage page;
  page.next = position;
  const uint64_t available = header_.tail - position;
  if (available == 0) co_return page;

  absl::StatusOr<std::string> bytes = co_await ReadRing(
      position,
      std::min(available, std::clamp<uint64_t>(max_bytes, kRecordHeaderBytes, kMostPageBytes)));
  if (bytes.ok() && bytes->size() >= kRecordHeaderBytes) {
    const uint64_t first = RecordSpace(ClaimedLength(*bytes));
    if (first > bytes->size() && first <= std::min(available, RecordSpace(Log::kMaxRecordBytes))) {
      bytes = co_await ReadRing(position, first);
    }
  }
  if (!bytes.ok()) co_return bytes.status();
  while (const auto record =
             ParseRecord(page.next, std::string_view(*bytes).substr(page.next - position))) {
    page.records.push_back({page.next, std::string(*record)});
    page.next += RecordSpace(record->size());
  }
  if (!page.records.empty()) co_return page;

  // It may have been trimmed and overwritten meanwhile.
  if (follows) status = co_await Refresh();
  status.Update(CheckPosition(position));
  if (!status.ok()) co_return status;
  co_return absl::DataLossError(absl::StrCat("no intact record starts at position ", position));
}

}  // namespace flit::pm::internal
