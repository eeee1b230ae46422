// Checks that a cluster keeps what it has acknowledged, for the demo and the tests.
#pragma once

#include <cstddef>
#include <vector>

#include "flit/apps/raft/client/client.h"

namespace flit::raft::cli {

// Writes numbered keys, many at a time, and remembers which were acknowledged. It must outlive the
// endpoint, whose end completes the writes that are left.
class Ledger {
 public:
  static constexpr size_t kWindow = 64;

  // Returns once `count` more writes, all begun by this call, have been acknowledged. It leaves
  // later ones under way.
  absl::Status Write(Endpoint& endpoint, Client& client, size_t count);

  // Reads every acknowledged write. DATA_LOSS if one is missing or wrong.
  absl::Status Audit(Endpoint& endpoint, Client& client);

  size_t acknowledged() const { return acknowledged_.size(); }
  size_t under_way() const { return under_way_; }

 private:
  void Finish(const absl::Status& status);

  std::vector<size_t> acknowledged_;
  size_t next_ = 0;
  size_t under_way_ = 0;
  size_t first_fresh_ = 0;  // The first that the latest call of Write began.
  size_t fresh_acknowledged_ = 0;
  absl::Status status_;
};

}  // namespace flit::raft::cli
