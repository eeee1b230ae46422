// The client of remote persistent memory. docs/services/pm.md shows how to use it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/rpc/endpoint.h"

namespace flit::pm {

namespace internal {
struct RegionState;
}

// Later releases may add fields to these structs: initialise them by name.

struct OpenOptions {
  // Opening to write starts a new epoch, and fences every earlier writer whose range overlaps.
  Access access = Access::kReadWrite;
  // Unset: the longest range that is granted to this client.
  std::optional<Range> range = {};
  // Reads the whole range into image().
  bool mirror = false;
  // Refuses, with ABORTED, unless the region's epoch is still this one. A writer that reopens after
  // an error passes its own, so as not to take the region back from a successor.
  std::optional<uint64_t> if_epoch = {};

  // Needed for any path but kRpc.
  std::shared_ptr<Rdma> rdma = {};
  // Unset: the best that both ends have. Set: that one, or FAILED_PRECONDITION and the reason.
  std::optional<Path> path = {};

  // With several servers: how many must have done an operation. More than half. Zero means all
  // for a writer, and just over half for a reader.
  size_t quorum = 0;
  // One of the addresses: the replica to believe where replicas differ and no majority decides.
  // Without it such a tie is DATA_LOSS. Give it for one opening, after looking at each replica.
  std::string prefer = {};

  // How long the oldest operation may go unanswered while the endpoint is being polled.
  SaturatingDuration timeout = std::chrono::seconds(10);
  // Written bytes that a server has yet to take. A write past this fails with RESOURCE_EXHAUSTED.
  uint64_t max_queued_bytes = uint64_t{1} << 30;
};

struct RegionInfo {
  uint64_t size = 0;
  Range range = {};  // What the handle covers.
  Access access = Access::kRead;
  uint64_t epoch = 0;
  // With several servers, the weakest durability and the slowest path.
  Durability durability = Durability::kNone;
  Path path = Path::kRpc;
  std::string path_reason = {};  // Why no faster path is used. Empty for kNative.
};

struct ReplicaInfo {
  std::string address;
  absl::Status status;  // OK while it takes part, or else why it does not.
  bool behind = false;  // It takes part, and has yet to finish a drain or a check.
};

struct RegionStats {
  uint64_t calls = 0;  // Calls that carried operations.
  uint64_t rdma_writes = 0;
  uint64_t rdma_reads = 0;
  uint64_t rdma_flushes = 0;
  uint64_t rdma_atomic_writes = 0;  // With the ATOMIC WRITE verb.
  uint64_t repaired_bytes = 0;      // Copied from one replica to another.
};

// A handle on a remote region, or on its replicas. Its operations take effect in the order given.
// After any error, a bad argument included, every later operation fails with the same status until
// the region is opened again. What was not drained by then may or may not have landed.
//
// Use it on its endpoint's thread. The endpoint must not be moved. Once the endpoint is destroyed,
// the region is closed: operations fail, and call `done` before they return. The same holds in a
// child of fork(), which may destroy its copy without harm to the parent's.
//
// Each operation that waits has two forms. The blocking form runs the endpoint, so do not use it in
// a handler or callback. The other calls `done`, which may be empty, exactly once and from a poll.
class Region {
 public:
  using Done = Function<void(absl::Status)>;
  using Opened = Function<void(absl::StatusOr<Region>)>;

  // NOT_FOUND: no such region. PERMISSION_DENIED: not granted. OUT_OF_RANGE: past its end.
  static absl::StatusOr<Region> Open(Endpoint& endpoint, std::string address, std::string name,
                                     const OpenOptions& options = {});
  static void Open(Endpoint& endpoint, std::string address, std::string name,
                   const OpenOptions& options, Opened done);

  // The region of that name on every one of `addresses`. A writer first makes those that answer
  // equal, and a reader compares what they hold. Where they differ the freshest vote, and a tie is
  // DATA_LOSS, with nothing overwritten. The first opening needs them all.
  static absl::StatusOr<Region> OpenReplicated(Endpoint& endpoint,
                                               std::vector<std::string> addresses, std::string name,
                                               const OpenOptions& options = {});
  static void OpenReplicated(Endpoint& endpoint, std::vector<std::string> addresses,
                             std::string name, const OpenOptions& options, Opened done);

  // One that was moved from may only be assigned to or destroyed.
  Region(Region&&) noexcept = default;
  Region& operator=(Region&& other) noexcept;
  // Operations that are under way fail with CANCELLED. It does not drain.
  ~Region();

  const RegionInfo& info() const;
  // OK, or the error that stopped it.
  absl::Status status() const;
  RegionStats stats() const;
  uint64_t queued_bytes() const;

  // The local copy of info().range, to load from and store into. Empty without `mirror`. Write and
  // AtomicWrite store into it too.
  std::span<std::byte> image();

  // These three push without waiting, and take their bytes before they return. OK promises nothing
  // until a later Drain has succeeded.
  absl::Status Flush(Range range);  // From the image.
  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes);
  // Little-endian, at a multiple of 8. It lands whole or not at all, and only once every earlier
  // Drain and Verify has succeeded, which the caller need not wait for.
  absl::Status AtomicWrite(uint64_t offset, uint64_t value);

  // Succeeds when all that was pushed before it is visible or durable.
  absl::Status Drain(FlushType type = FlushType::kPersistence);
  void Drain(FlushType type, Done done);

  // The synchronous flush: Flush of each range, then Drain.
  absl::Status Persist(std::span<const Range> ranges, FlushType type = FlushType::kPersistence);
  void Persist(std::span<const Range> ranges, FlushType type, Done done);

  // Persist, then Verify of each range against the image.
  absl::Status PersistAndVerify(std::span<const Range> ranges);
  void PersistAndVerify(std::span<const Range> ranges, Done done);

  // Sees all that was pushed before it. `into` must stay valid until it is done. Replicas are
  // compared, and a tie is DATA_LOSS.
  absl::Status Read(uint64_t offset, std::span<std::byte> into);
  void Read(uint64_t offset, std::span<std::byte> into, Done done);

  // The CRC32C of the persistent copy, so drain first.
  absl::StatusOr<uint32_t> Checksum(Range range);
  void Checksum(Range range, Function<void(absl::StatusOr<uint32_t>)> done);

  // Has the server compare its checksum with `crc32c`. A mismatch gives DATA_LOSS, and no later
  // operation takes effect.
  absl::Status Verify(Range range, uint32_t crc32c);
  void Verify(Range range, uint32_t crc32c, Done done);

  // Empty unless it was opened replicated, to write.
  std::vector<ReplicaInfo> replicas() const;
  // Brings back the replicas that have dropped out, copying what differs, while other operations go
  // on. An error names one that is still out, and does not stop the region. DATA_LOSS: a
  // replica that it would copy from may be damaged; opening anew holds a vote.
  absl::Status Repair();
  void Repair(Done done);

  // Like the destructor, but waits for the servers to let go of the handle, and for replicas
  // to note that no write is under way. It has only this form.
  void Close();

 private:
  friend class Log;
  friend struct internal::RegionState;

  explicit Region(std::shared_ptr<internal::RegionState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::RegionState> state_;
};

}  // namespace flit::pm
