// Applies a region's writes, and lets many drains share one sync.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "flit/apps/pm/protocol/wire.h"
#include "flit/apps/pm/server/metadata.h"
#include "flit/apps/support/background.h"

namespace flit::pm::internal {

// One region on its medium, with group commit. It is used on the dispatch thread, and its callbacks
// run there, in order, perhaps before the call returns. It must outlive the endpoint's polls.
class Store {
 public:
  using Done = Function<void(const absl::Status&)>;

  Store(std::string name, std::unique_ptr<Medium> medium, const Metadata& metadata);

  // Syncs have a thread to themselves, so that no scan holds up a drain.
  void Attach(std::unique_ptr<apps::Background> syncs, std::unique_ptr<apps::Background> chores);

  const std::string& name() const { return name_; }
  Medium& medium() { return *medium_; }
  apps::Background& chores() { return *chores_; }
  Description Describe() const;
  uint64_t syncs() const { return syncs_; }

  // After a sync has failed, the medium's contents are unknown, so nothing more is served.
  const absl::Status& failure() const { return failure_; }

  // kWrite, kWritten or kAtomicWrite.
  absl::Status Apply(const Operation& operation);

  // Makes all that was applied durable. False means that it has only begun: call Sync.
  bool Fence(FlushType type);
  void Sync(Done done);

  // Change it, then Save.
  Metadata& metadata() { return metadata_; }
  void Save(Done done);

 private:
  void Touch(Range range);
  void StartSync();
  void StartSave();

  const std::string name_;
  const std::unique_ptr<Medium> medium_;
  const Durability durability_;
  Metadata metadata_;
  absl::Status failure_;

  Range touched_;
  bool syncing_ = false;
  std::vector<Done> next_sync_;
  uint64_t syncs_ = 0;
  bool saving_ = false;
  std::vector<Done> next_save_;

  // Declared last, so that their work ends before the medium is destroyed.
  std::unique_ptr<apps::Background> sync_thread_;
  std::unique_ptr<apps::Background> chores_;
};

}  // namespace flit::pm::internal
