#include "flit/apps/pm/server/handle.h"

#include <xxhash.h>

#include <utility>

#include "absl/strings/str_format.h"

namespace flit::pm::internal {
namespace {

// Checksums of less memory than this run inline, which is quicker than waking another thread.
constexpr uint32_t kMostScannedInline = 64 << 10;
constexpr Duration kWatchInterval = std::chrono::seconds(1);

absl::Status MalformedBatch() { return absl::InvalidArgumentError("the batch is malformed"); }

bool Changes(Kind kind) { return kind <= Kind::kAtomicWrite || kind == Kind::kStamp; }

// Replicas are compared by XXH3, because all data that ends in its own CRC32C has the same CRC32C.
absl::StatusOr<uint64_t> Digest(Medium& medium, const Operation& operation, uint32_t earlier) {
  uint64_t digest = earlier;
  const absl::Status status = medium.Scan(operation.range(), [&](std::span<const std::byte> bytes) {
    digest = operation.kind == Kind::kHash ? XXH3_64bits(bytes.data(), bytes.size())
                                           : Crc32c(bytes, earlier);
  });
  if (!status.ok()) return status;
  return digest;
}

}  // namespace

void Handle::Accept(uint64_t sequence, Request request) {
  used_ = true;
  ++setup_.stats.requests;
  if (sequence - next_sequence_ >= kBatchWindow || early_.contains(sequence))
    Stop(MalformedBatch());
  if (!status_.ok()) return std::move(request).Fail(status_);
  if (sequence == next_sequence_ && !current_) {
    Begin(std::move(request));
  } else {
    early_.emplace(sequence, std::move(request));
    WatchEarlyBatches();
  }
  Run();
}

void Handle::Stop(const absl::Status& why) {
  status_.Update(why);
  setup_.target.reset();
  if (current_) std::move(current_).Fail(status_);
  for (auto& [sequence, request] : std::exchange(early_, {})) std::move(request).Fail(status_);
}

void Handle::Begin(Request request) {
  current_ = std::move(request);
  rest_ = current_.text().substr(kBatchHeaderBytes);
  cost_ = 0;
  ++next_sequence_;
}

void Handle::Run() {
  if (std::exchange(running_, true)) return;
  while (!paused_ && status_.ok()) {
    if (!current_) {
      if (early_.empty() || early_.begin()->first != next_sequence_) break;
      Begin(std::move(early_.extract(early_.begin()).mapped()));
    }
    if (rest_.empty()) {
      Finish();
      continue;
    }
    apps::ByteReader reader(rest_);
    const std::optional<Operation> operation = ParseOperation(reader);
    const bool allowed =
        operation && cost_ < kMostData && (!operation->gives() || reader.rest().empty());
    absl::Status status = allowed ? Check(*operation) : MalformedBatch();
    if (status.ok()) {
      if (MustWait(*operation)) break;
      rest_ = reader.rest();
      cost_ += CostOf(*operation);
      booked_ = false;
      status = Apply(*operation);
    }
    if (!status.ok()) Stop(status);
  }
  running_ = false;
}

absl::Status Handle::Check(const Operation& operation) const {
  if (!setup_.store.failure().ok()) return setup_.store.failure();
  if (Changes(operation.kind) && rights().access != Access::kReadWrite) return ReadOnlyError();
  if (operation.kind == Kind::kDrain) return absl::OkStatus();
  if (operation.kind == Kind::kStamp)
    return setup_.of_replica ? absl::OkStatus() : MalformedBatch();
  if (operation.kind == Kind::kAtomicWrite && operation.offset % sizeof(uint64_t) != 0) {
    return MisalignedError(operation.offset);
  }
  return CheckWithin(rights().range, operation.range());
}

bool Handle::MustWait(const Operation& operation) {
  const bool follows_drains = operation.kind >= Kind::kAtomicWrite && operation.kind != Kind::kRead;
  if (follows_drains && syncs_done_ < syncs_asked_) return true;
  if (setup_.limit == nullptr || std::exchange(booked_, true)) return false;
  const Duration wait = setup_.limit->Book(CostOf(operation), setup_.endpoint.Now());
  paused_ = wait > Duration::zero();
  if (paused_)
    setup_.endpoint.RunAfter(wait, [self = shared_from_this()] { self->Resume(absl::OkStatus()); });
  return paused_;
}

absl::Status Handle::Apply(const Operation& operation) {
  switch (operation.kind) {
    case Kind::kWrite:
    case Kind::kWritten:
    case Kind::kAtomicWrite:
      return setup_.store.Apply(operation);
    case Kind::kDrain:
      return Drain(operation.flush_type());
    case Kind::kRead: {
      absl::StatusOr<MsgBuf> buffer = current_.TryAllocate(operation.length, kUninitialized);
      if (!buffer.ok()) return buffer.status();
      reply_ = *std::move(buffer);
      return setup_.store.medium().Read(operation.offset, reply_);
    }
    case Kind::kStamp:
      return Restamp(operation);
    default:
      Scan(operation);
      return absl::OkStatus();
  }
}

absl::Status Handle::Drain(FlushType type) {
  if (type != FlushType::kVisibility) {
    if (setup_.store.medium().durability() == Durability::kNone) return VolatileError();
    ++setup_.stats.drains;
  }
  if (setup_.store.Fence(type)) return absl::OkStatus();
  ++syncs_asked_;
  setup_.store.Sync(
      [self = shared_from_this()](const absl::Status& status) { self->OnSync(status); });
  return absl::OkStatus();
}

absl::Status Handle::Restamp(const Operation& operation) {
  apps::ByteReader reader(apps::AsText(operation.bytes()));
  const Stamp stamp = Stamp::From(reader);
  if (!reader.ok()) return MalformedBatch();
  setup_.store.metadata().stamp = stamp;
  paused_ = true;
  setup_.store.Save(
      [self = shared_from_this()](const absl::Status& status) { self->Resume(status); });
  return absl::OkStatus();
}

void Handle::Scan(const Operation& operation) {
  Medium& medium = setup_.store.medium();
  const auto finish = [operation](Handle& handle, const absl::StatusOr<uint64_t>& digest) {
    if (!handle.status_.ok()) return;
    handle.Resume(digest.ok() ? handle.FinishScan(operation, *digest) : digest.status());
  };
  if (medium.durability() != Durability::kFileSync && operation.length <= kMostScannedInline) {
    return finish(*this, Digest(medium, operation, running_sum_));
  }
  paused_ = true;
  const auto digest = std::make_shared<absl::StatusOr<uint64_t>>();
  setup_.store.chores().Run(
      [digest, &medium, operation, earlier = running_sum_] {
        *digest = Digest(medium, operation, earlier);
      },
      [digest, finish, self = shared_from_this()] { finish(*self, *digest); });
}

absl::Status Handle::FinishScan(const Operation& operation, uint64_t digest) {
  running_sum_ = operation.kind == Kind::kSumPart ? static_cast<uint32_t>(digest) : 0;
  if (operation.gives()) {
    const size_t size = operation.kind == Kind::kHash ? sizeof(uint64_t) : sizeof(uint32_t);
    reply_ = current_.Copy(std::as_bytes(std::span(&digest, 1)).first(size));
  }
  if (operation.kind != Kind::kVerify || digest == operation.value) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "verify failed: the persistent copy has the CRC32C %08x, not %08x", digest, operation.value));
}

void Handle::Resume(const absl::Status& status) {
  paused_ = false;
  if (!status.ok()) Stop(status);
  Run();
}

void Handle::Finish() {
  if (syncs_done_ == syncs_asked_) return std::move(current_).Reply(std::move(reply_));
  unanswered_.push_back({std::move(current_), std::move(reply_), syncs_asked_});
}

void Handle::OnSync(const absl::Status& status) {
  ++syncs_done_;
  while (!unanswered_.empty() && unanswered_.front().syncs <= syncs_done_) {
    Unanswered batch = std::move(unanswered_.front());
    unanswered_.pop_front();
    if (status.ok()) {
      std::move(batch.request).Reply(std::move(batch.reply));
    } else {
      std::move(batch.request).Fail(status);
    }
  }
  if (!status.ok()) Stop(status);
  Run();
}

// Stops the handle if a batch that arrived early is cancelled. Its client has then gone, and the
// batch that it waits for may never come.
void Handle::WatchEarlyBatches() {
  if (early_.empty() || std::exchange(watching_, true)) return;
  setup_.endpoint.RunAfter(kWatchInterval, [self = shared_from_this()] {
    self->watching_ = false;
    if (!self->early_.empty() && self->early_.begin()->second.cancelled()) {
      self->Stop(absl::CancelledError("the client gave up on an operation"));
    }
    self->WatchEarlyBatches();
  });
}

}  // namespace flit::pm::internal
