// Appending to a log and trimming it.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/client/log_state.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

// Each group costs a file one sync, so only a few are in flight while the rest accumulate. With two
// in flight, one group's records share a sync with the other's tail update.
size_t MostGroups(Durability durability) { return durability == Durability::kFileSync ? 2 : 16; }

}  // namespace

absl::Status LogState::CheckRoom(size_t record_bytes) const {
  if (state_->info.access != Access::kReadWrite) return ReadOnlyError();
  if (!state_->status().ok()) return state_->status();
  const uint64_t longest = std::min(Log::kMaxRecordBytes, header_.capacity - kRecordHeaderBytes);
  if (record_bytes > longest) {
    return absl::InvalidArgumentError(
        absl::StrCat("a record of ", record_bytes, " bytes is over this log's limit of ", longest));
  }
  const uint64_t end = next_position_ + RecordSpace(record_bytes);
  if (end - header_.head > header_.capacity) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the log is full: ", header_.capacity - (next_position_ - header_.head),
                     " of ", header_.capacity, " bytes are free; trim it"));
  }
  // The margin is for the header and the tail.
  if (end - header_.tail + 2 * kLogHeaderBytes > state_->max_queued_bytes) {
    return absl::ResourceExhaustedError("too many appended bytes are waiting to become durable");
  }
  return absl::OkStatus();
}

void LogState::Append(std::string_view record, Appended done) {
  if (state_->fork.inherited())
    return apps::DeferResult(state_->mailbox, std::move(done), InheritedError());
  // After an error the record is not refused here, so that its callback runs in order.
  if (absl::Status room = CheckRoom(record.size()); !room.ok() && state_->status().ok()) {
    return apps::DeferResult(state_->mailbox, std::move(done), std::move(room));
  }
  waiting_.appends.emplace_back(next_position_, std::move(done));
  if (!state_->status().ok()) return CommitGroup();
  AppendRecord(next_position_, record, waiting_.bytes);
  next_position_ += RecordSpace(record.size());
  CommitSoon();
}

void LogState::CommitSoon() {
  if (waiting_.appends.empty() || groups_under_way_ >= MostGroups(state_->info.durability)) return;
  if (std::exchange(commit_due_, true)) return;
  endpoint().RunAfter({}, [self = shared_from_this()] {
    self->commit_due_ = false;
    self->CommitGroup();
  });
}

void LogState::PushFormat() {
  formatted_ = true;
  state_->PushWrite(base(), apps::AsBytes(NewLogHeader(header_.capacity))).IgnoreError();
  state_->PushDrain(FlushType::kPersistence);
  state_->PushAtomicWrite(base(), kLogMagic).IgnoreError();
  state_->PushDrain(FlushType::kPersistence);
  // A plain write may overtake a drain, and a record without the magic number would look like
  // foreign data. Nothing overtakes a verify, so an empty one serves as a barrier.
  state_->PushSum({base(), 0}, Kind::kVerify, 0);
}

// An error in any step stops those after it, and comes back with the commit.
void LogState::CommitGroup() {
  if (waiting_.appends.empty()) return;
  if (!formatted_) PushFormat();
  const uint64_t start = waiting_.appends.front().first;
  const std::span<const std::byte> bytes = apps::AsBytes(waiting_.bytes);
  ForEachPart(start, bytes.size(), [&](Range part, uint64_t before) {
    state_->PushWrite(part.offset, bytes.subspan(before, part.length)).IgnoreError();
  });
  state_->PushDrain(FlushType::kPersistence);
  if (options_.verify) {
    ForEachPart(start, bytes.size(), [&](Range part, uint64_t before) {
      state_->PushSum(part, Kind::kVerify, Crc32c(bytes.subspan(before, part.length)));
    });
  }
  state_->PushAtomicWrite(base() + kTailOffset, PositionWord(next_position_)).IgnoreError();
  state_->PushDrain(FlushType::kPersistence);

  waiting_.bytes.clear();
  ++groups_under_way_;
  state_->Commit([self = shared_from_this(), tail = next_position_,
                  appends = std::exchange(waiting_.appends, {})](
                     const absl::StatusOr<MsgBuf>& outcome) mutable {
    --self->groups_under_way_;
    if (outcome.ok()) self->header_.tail = tail;
    for (auto& [position, done] : appends) {
      if (done) done(outcome.ok() ? absl::StatusOr<uint64_t>(position) : outcome.status());
    }
    if (outcome.ok()) return self->CommitSoon();
    self->CommitGroup();
  });
}

Task<absl::Status> LogState::Trim(uint64_t position) {
  const std::shared_ptr<LogState> self = shared_from_this();
  if (state_->info.access != Access::kReadWrite) co_return ReadOnlyError();
  if (position > pushed_head_) {
    // A head inside a record would make all that follows unreadable.
    const absl::StatusOr<LogPage> page = co_await Read(position, 0);
    if (position > pushed_head_ && !page.ok()) {
      if (!absl::IsDataLoss(page.status()) || !state_->status().ok()) co_return page.status();
      co_return absl::InvalidArgumentError(page.status().message());
    }
  }
  if (position > pushed_head_) {
    pushed_head_ = position;
    state_->PushAtomicWrite(base() + kHeadOffset, PositionWord(position)).IgnoreError();
  }
  const apps::Later<absl::Status> drained;
  region_.Drain(FlushType::kPersistence, drained.Callback());
  const absl::Status status = co_await drained;
  // Only now may the space be used again.
  if (status.ok()) header_.head = std::max(header_.head, position);
  co_return status;
}

void LogState::Close() { state_->Close({}); }

}  // namespace flit::pm::internal
