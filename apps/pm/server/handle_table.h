// The server's table of open handles.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "flit/apps/pm/server/handle.h"

namespace flit::pm::internal {

// The handles that are open. One that has been stopped stays until its client closes it or the room
// is needed, so that the client learns why.
class HandleTable {
 public:
  // Forgets handles that are stopped, and then those that are idle, if it must.
  absl::Status MakeRoom(Instant now);

  // Returns the handle's number. It is random, so that a number from before a restart does not
  // match.
  uint64_t Add(std::shared_ptr<Handle> handle);

  // Null if there is none, or it is another key's.
  Handle* Find(uint64_t number, const std::string& key) const;
  void Remove(uint64_t number) { handles_.erase(number); }

  // Visits those that have not been stopped.
  template <typename Visit>
  void ForEachLive(Visit visit) const {
    for (const auto& [number, handle] : handles_) {
      if (handle->status().ok()) visit(*handle);
    }
  }

 private:
  absl::flat_hash_map<uint64_t, std::shared_ptr<Handle>> handles_;
  Instant next_sweep_ = Instant::min();
};

}  // namespace flit::pm::internal
