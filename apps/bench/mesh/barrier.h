// The barrier at which a mesh's processes (ranks) wait for each other. Each calls rank 0, which
// answers once all have called.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {

class Barrier {
 public:
  // Only ranks with the same `fingerprint` can meet. It must outlive the endpoint's polling.
  Barrier(Endpoint& endpoint, std::vector<std::string> addresses, size_t rank,
          uint64_t fingerprint);
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;

  // Serves calls until every rank is here. Rank 0 is given each rank's `word`, and the rest
  // nothing.
  absl::StatusOr<std::vector<std::string>> Meet(Endpoint& endpoint, const std::string& word,
                                                Duration patience);

 private:
  struct Guest {
    Request request;
    std::string word;
  };

  void Admit(Request request);
  absl::StatusOr<std::vector<std::string>> Host(Endpoint& endpoint, const std::string& word,
                                                Duration patience);
  absl::Status Attend(Endpoint& endpoint, const std::string& word, Duration patience);
  std::string NameAbsent() const;

  const std::vector<std::string> addresses_;
  const size_t rank_;
  const uint64_t fingerprint_;
  uint64_t meetings_ = 0;           // How many have finished.
  std::map<size_t, Guest> guests_;  // Used by rank 0, and indexed by rank.
  bool has_refused_ = false;
  Session to_host_;  // Used by the other ranks.
};

}  // namespace flit::bench
