// The key-value store that the log is applied to. It is split into shards, so that neither growing
// nor taking a snapshot stops it for long.
#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/apps/raft/kv/pieces.h"
#include "flit/apps/raft/kv/sessions.h"

namespace flit::raft {

class Store {
 public:
  static constexpr size_t kShards = 1024;

  struct Result {
    Outcome outcome = Outcome::kDone;
    uint64_t session = 0;  // The session that the command opened.
    bool changed = false;  // The command stored or removed its key, this time.
  };

  // The keys that start with `prefix`, as they were when the copy began, however much is applied
  // before its end: a shard is copied before it first changes.
  struct Copy {
    bool is_whole() const { return next_shard == kShards; }

    Pieces pieces;
    std::string prefix = {};
    bool has_values = true;
    size_t next_shard = 0;
    std::bitset<kShards> copied = {};
  };

  // Takes the committed entry at `index`.
  Result Apply(Index index, std::string_view command);
  // Null if it is absent. Valid until the next Apply.
  const std::string* Find(std::string_view key) const;

  size_t keys() const { return keys_; }
  size_t bytes() const { return bytes_; }
  size_t sessions() const { return sessions_.size(); }

  // Roughly the memory that the keys and values take.
  size_t footprint() const { return bytes_ + keys_ * kMemoryPerKey; }
  // What `command` would add to the footprint now, if its condition held.
  size_t GrowthBy(const Command& command) const;
  // An upper bound on that, which needs no lookup.
  static size_t MostGrowthBy(const Command& command);

  // The copy ends when it is whole, or its last owner lets go.
  std::shared_ptr<Copy> StartCopy(Copy copy);
  // Copies until there is another piece, or some thousands of keys have been looked at.
  void Continue(Copy& copy);

  // A snapshot is a copy of everything, the sessions too. Its end gives all the pieces.
  void StartSnapshot(size_t piece_bytes);
  std::optional<std::vector<std::string>> ContinueSnapshot();

  // Adds a piece of a snapshot. False if it is malformed.
  bool Load(std::string_view piece);

 private:
  // A slot in a table that may be half empty, and the allocator's overhead.
  static constexpr size_t kMemoryPerKey = 160;
  using Shard = absl::flat_hash_map<std::string, std::string>;

  static size_t ShardOf(std::string_view key);
  Outcome Change(const Command& command);
  void Set(Shard& shard, std::string_view key, std::string_view value);
  void CopyShard(size_t shard, Copy& copy) const;
  void BeforeChanging(size_t shard);

  std::vector<Shard> shards_ = std::vector<Shard>(kShards);
  Sessions sessions_;
  size_t keys_ = 0;
  size_t bytes_ = 0;

  std::vector<std::weak_ptr<Copy>> copies_;
  std::shared_ptr<Copy> snapshot_;
};

}  // namespace flit::raft
