// Compares replicas chunk by chunk.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flit/apps/pm/client/freshest.h"

namespace flit::pm::internal {

// Replicas are compared and copied in chunks of this size. None spans two zones.
uint64_t ChunkBytes(uint64_t region_size);

// Whether the replica stamped `stale` must still equal the one stamped `fresh` in `zones`, because
// no write there can have reached only one of them.
bool IsWitness(const Stamp& stale, const Stamp& fresh, const Zones& zones);

// Decides which replica is right where replicas differ.
//
// In a zone that was being written, a difference is an unfinished write. One replica, the source,
// then supplies all such zones, because a mixture could hold a pointer without its data. Anywhere
// else a difference is damage, and the freshest replicas vote, together with any witnesses.
class Vote {
 public:
  enum class Reason : uint8_t { kBeingWritten, kMajority, kPreferred };
  struct Verdict {
    size_t replica;
    Reason reason;
  };

  // The copies that make one replica correct throughout.
  struct Plan {
    struct Patch {
      Range range;
      size_t from;
    };
    size_t source = 0;
    std::vector<Patch> patches;  // Chunks in which the source was outvoted.
  };

  // `freshest` comes from ChooseFreshest. The other two must outlive this.
  Vote(std::span<const Place> places, const Answers& answers, size_t freshest);

  bool IsFreshest(size_t replica) const;

  // `held` has the bytes of `range`, or a digest of them, from each replica that answered.
  // DATA_LOSS: a tie, which OpenOptions::prefer does not settle.
  absl::StatusOr<Verdict> Judge(Range range, std::span<const std::string_view> held,
                                size_t source) const;

  // Judges every chunk. `hashes` is what HashAll gave for each replica that answered.
  absl::StatusOr<Plan> JudgeAll(std::span<const std::string> hashes, uint64_t chunk_bytes) const;

  // The union of the freshest replicas' stamps. It has no zones unless all of those do.
  const Stamp& stamp() const { return stamp_; }

 private:
  bool IsPreferred(size_t replica) const;
  size_t LeastOutvoted(std::span<const std::string> hashes) const;

  const std::span<const Place> places_;
  const Answers& answers_;
  const size_t freshest_;
  Stamp stamp_;
};

}  // namespace flit::pm::internal
