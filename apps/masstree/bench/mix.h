// Chooses a workload's operations and keys.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "flit/apps/masstree/bench/dataset.h"

namespace flit::masstree::bench {

// The shares of a workload's operations. What they leave is GETs.
struct Mix {
  // "paper", "get", or one of YCSB's "a", "b", "c" and "e".
  static Mix Named(std::string_view name);

  double updates = 0;
  double inserts = 0;
  double scans = 0;
  uint64_t scan_length = 128;
  bool scan_length_varies = false;  // Evenly, from 1 to `scan_length`.
  bool zipfian = false;
};

// Draws ranks from 0 with YCSB's skew of 0.99, by the method of Gray and others, "Quickly
// generating billion-record synthetic databases" (1994).
class Zipfian {
 public:
  explicit Zipfian(uint64_t count);

  uint64_t Draw(Random& random) const;

 private:
  uint64_t count_;
  double total_weight_ = 0;
  double eta_;
};

struct Operation {
  enum class Kind : uint8_t { kGet, kUpdate, kInsert, kScan };

  Kind kind = Kind::kGet;
  uint64_t number = 0;  // Of the key, unless that is new.
  Word key;
  uint64_t scan_length = 0;
};

// An endless workload on the first `keys` keys. What it inserts comes after those.
class Chooser {
 public:
  Chooser(const Mix& mix, uint64_t keys, uint64_t seed);

  Operation Next();

 private:
  Mix mix_;
  uint64_t keys_;
  Random random_;
  std::optional<Zipfian> zipfian_;
};

}  // namespace flit::masstree::bench
