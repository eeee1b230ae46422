#include "flit/apps/pm/server/store.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::pm::internal {

Store::Store(std::string name, std::unique_ptr<Medium> medium, const Metadata& metadata)
    : name_(std::move(name)),
      medium_(std::move(medium)),
      durability_(medium_->durability()),
      metadata_(metadata) {}

void Store::Attach(std::unique_ptr<apps::Background> syncs,
                   std::unique_ptr<apps::Background> chores) {
  sync_thread_ = std::move(syncs);
  chores_ = std::move(chores);
}

Description Store::Describe() const {
  return {metadata_.size, metadata_.epoch, durability_, metadata_.written, metadata_.stamp};
}

void Store::Touch(Range range) {
  if (touched_.length == 0) touched_ = range;
  const uint64_t offset = std::min(touched_.offset, range.offset);
  touched_ = {offset, std::max(touched_.end(), range.end()) - offset};
}

absl::Status Store::Apply(const Operation& operation) {
  Touch(operation.range());
  if (operation.kind == Kind::kWrite) return medium_->Write(operation.offset, operation.bytes());
  if (operation.kind == Kind::kAtomicWrite)
    return medium_->WriteAtomically(operation.offset, operation.value);
  medium_->Adopt(operation.range());
  return absl::OkStatus();
}

bool Store::Fence(FlushType type) {
  medium_->Fence();
  if (durability_ == Durability::kFileSync) return type == FlushType::kVisibility;
  return type != FlushType::kDeep || durability_ != Durability::kPersistentMemory;
}

void Store::Sync(Done done) {
  next_sync_.push_back(std::move(done));
  StartSync();
}

// A sync that is running may have begun before the latest writes, so their drains wait for the
// next.
void Store::StartSync() {
  if (next_sync_.empty() || std::exchange(syncing_, true)) return;
  ++syncs_;
  struct Job {
    std::vector<Done> waiters;
    absl::Status status;
  };
  const auto job = std::make_shared<Job>(std::exchange(next_sync_, {}), failure_);
  sync_thread_->Run(
      [job, &medium = *medium_, touched = std::exchange(touched_, {})] {
        if (job->status.ok()) job->status = medium.Sync(touched);
      },
      [this, job] {
        if (!job->status.ok() && failure_.ok()) {
          failure_ =
              absl::DataLossError(absl::StrCat("region ", name_, ": ", job->status.message(),
                                               "; it is out of service until its server restarts"));
        }
        for (Done& done : std::exchange(job->waiters, {})) done(failure_);
        syncing_ = false;
        StartSync();
      });
}

void Store::Save(Done done) {
  next_save_.push_back(std::move(done));
  StartSave();
}

// One at a time, so that one slot is always whole and durable.
void Store::StartSave() {
  if (next_save_.empty() || std::exchange(saving_, true)) return;
  Done finish = [this,
                 waiters = std::exchange(next_save_, {})](const absl::Status& status) mutable {
    for (Done& done : waiters) done(status);
    saving_ = false;
    StartSave();
  };
  ++metadata_.sequence;
  if (failure_.ok()) failure_ = WriteMetadata(*medium_, metadata_);
  if (!failure_.ok() || Fence(FlushType::kPersistence)) return finish(failure_);
  Sync(std::move(finish));
}

}  // namespace flit::pm::internal
