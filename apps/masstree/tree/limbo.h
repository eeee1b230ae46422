// Holds objects that were removed from a tree until no reader can still see them. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "flit/apps/masstree/tree/epoch.h"

namespace flit::masstree {

class Limbo {
 public:
  struct Garbage {
    void* object;
    void (*destroy)(void*);
    size_t bytes;
  };

  Limbo() = default;
  Limbo(const Limbo&) = delete;
  Limbo& operator=(const Limbo&) = delete;
  // No thread may be using the tree.
  ~Limbo();

  // `garbage` must be unreachable already. Gives whether it is time to Collect.
  bool Add(const EpochPin& pin, Garbage garbage);

  // Frees what no pin protects, whichever thread left it.
  void Collect();

  size_t bytes() const;

 private:
  struct Batch {
    uint64_t epoch;
    std::vector<Garbage> garbage;
  };

  // Each thread adds to its own bin, so that writers do not contend.
  struct alignas(kCacheLineBytes) Bin {
    std::mutex mutex;
    std::vector<Garbage> fresh;
    size_t fresh_bytes = 0;
    std::deque<Batch> waiting;
    std::atomic<size_t> bytes = 0;
  };

  static void Collect(Bin& bin);

  std::array<Bin, 16> bins_;
};

}  // namespace flit::masstree
