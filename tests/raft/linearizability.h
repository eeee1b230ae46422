// Checks that a history of operations is linearizable.
#pragma once

#include <cstdint>
#include <vector>

namespace flit::testing {

// One operation on one key, as its client saw it. Values are numbers, and zero is an absent key.
struct Event {
  enum class Kind : uint8_t { kGet, kPut, kDelete, kSwap };
  static constexpr uint64_t kUnknown = UINT64_MAX;

  Kind kind = Kind::kGet;
  uint64_t value = 0;     // That was read, or is to be written.
  uint64_t expected = 0;  // By a swap.
  bool succeeded = true;  // A delete found the key, or a swap its value.
  // On any one clock. An operation with no outcome ends at kUnknown: it may take effect at any
  // later time, or never.
  uint64_t start = 0;
  uint64_t end = kUnknown;
};

// Whether the events have an order that respects time, in which a single register that starts
// absent would have given the same outcomes. Keys are independent, so check each alone.
bool IsLinearizable(std::vector<Event> history);

}  // namespace flit::testing
