// The implementation of Region.
#pragma once

#include <memory>
#include <span>

#include "flit/apps/pm/client/link.h"
#include "flit/apps/pm/protocol/inherited.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {

class ReplicaSet;

// Checks operations, and splits them to fit the pipe. Each Push returns status(), and does nothing
// unless that is OK.
struct RegionState {
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* memory) const;
  };

  // Reads the image, if one is wanted. `replicas` is the link's pipe, or null.
  static Task<absl::StatusOr<Region>> Start(Endpoint& endpoint, Link link, OpenOptions options,
                                            std::shared_ptr<ReplicaSet> replicas);

  const absl::Status& status() const {
    if (fork.inherited()) return InheritedError();
    return refusal.ok() ? pipe->status() : refusal;
  }
  // Returns whether the region is still usable. An error in `check` stops it.
  bool Admit(const absl::Status& check) {
    if (!check.ok() && status().ok()) refusal = check;
    return status().ok();
  }
  bool AdmitWrite(Range range);
  // The image's bytes for `range`. If there are none, gives an empty span and stops the region.
  std::span<std::byte> Mirrored(Range range);

  absl::Status PushWrite(uint64_t offset, std::span<const std::byte> bytes);
  absl::Status PushAtomicWrite(uint64_t offset, uint64_t value);
  void PushDrain(FlushType type);
  // `last` is kChecksum or kVerify.
  void PushSum(Range range, Kind last, uint32_t expected = 0);

  void Commit(Pipe::Completion done) const;
  void Finish(Region::Done done) const;
  void Close(Function<void()> done,
             const absl::Status& why = absl::CancelledError("the region was closed"));

  // Like apps::Deliver, but safe once the endpoint has gone.
  template <typename T>
  void Deliver(Task<T> task, Function<void(T)> done) {
    if (!task.done()) return apps::Deliver(endpoint, std::move(task), std::move(done));
    apps::DeferResult(mailbox, std::move(done), std::move(task.result()));
  }

  // The endpoint's destructor closes the region. From then on every operation completes at once,
  // through the mailbox, so nothing waits on the endpoint.
  Endpoint& endpoint;
  const Mailbox mailbox;
  const std::shared_ptr<Pipe> pipe;
  const std::shared_ptr<ReplicaSet> replicas;
  const RegionInfo info;
  const uint64_t max_queued_bytes;
  std::unique_ptr<std::byte, Unmap> image;
  // An error that the client itself found. Operations before it still complete.
  absl::Status refusal;
  bool closed = false;
  Function<void()> after_close;        // Lets a log fail the appends that it has yet to push.
  Function<void(bool)> stop_watching;  // Ends the task that waits for the endpoint to go.
  // In a child of fork(), operations fail at once and never reach the pipe, which is the parent's.
  flit::internal::ForkWatch fork;
};

// Calls `visit` with pieces of at most kMostData, and whether each is the last. There is always
// one.
template <typename Visit>
void ForEachPiece(Range range, Visit visit) {
  for (; range.length > kMostData; range = {range.offset + kMostData, range.length - kMostData}) {
    visit(Range{range.offset, kMostData}, false);
  }
  visit(range, true);
}

}  // namespace flit::pm::internal
