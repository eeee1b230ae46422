// Repairs a replica by copying the chunks whose hashes differ.
#pragma once

#include <memory>

#include "flit/apps/pm/client/replica_set.h"

namespace flit::pm::internal {

enum class Repair : uint8_t {
  kNone,   // It is known to be equal.
  kQuiet,  // The set is given no operations meanwhile.
  kLive,
};

// Makes the replica at `index`, which is out and has just been opened as `link`, equal to a voter,
// and then a voter itself. On an error it is out again.
Task<absl::Status> RepairReplica(std::shared_ptr<ReplicaSet> set, size_t index, Link link,
                                 Repair repair);

// The 8-byte hashes of all of a region's chunks, one after another.
Task<absl::StatusOr<std::string>> HashAll(std::shared_ptr<Pipe> pipe, uint64_t size,
                                          uint64_t chunk_bytes);

Task<absl::StatusOr<MsgBuf>> ReadChunk(Pipe& pipe, Range range);

// Commits, for a coroutine.
Task<absl::StatusOr<MsgBuf>> Committed(Pipe& pipe);

}  // namespace flit::pm::internal
