#include "flit/tests/raft/linearizability.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace flit::testing {
namespace {

// The register after `event`, or nullopt if it would have had another outcome.
std::optional<uint64_t> After(const Event& event, uint64_t value) {
  const bool known = event.end != Event::kUnknown;
  switch (event.kind) {
    case Event::Kind::kGet:
      return event.value == value ? std::optional(value) : std::nullopt;
    case Event::Kind::kPut:
      return event.value;
    case Event::Kind::kDelete:
      return known && event.succeeded != (value != 0) ? std::nullopt : std::optional<uint64_t>(0);
    case Event::Kind::kSwap:
      if (known && event.succeeded != (value == event.expected)) return std::nullopt;
      return value == event.expected ? event.value : value;
  }
  return std::nullopt;
}

// Tries every event that could come next, and never visits a state twice.
class Search {
 public:
  explicit Search(std::vector<Event> history)
      : history_(std::move(history)), placed_(history_.size(), 0) {
    std::ranges::sort(history_, {}, &Event::start);
  }

  bool From(uint64_t value) {
    uint64_t first_end = Event::kUnknown;
    for (size_t i = 0; i < history_.size(); ++i) {
      if (placed_[i] == 0) first_end = std::min(first_end, history_[i].end);
    }
    if (first_end == Event::kUnknown) return true;
    if (!visited_.emplace(value, placed_).second) return false;
    // Those with an outcome go first, since most of the others never took effect.
    for (const bool known : {true, false}) {
      for (size_t i = 0; i < history_.size() && history_[i].start <= first_end; ++i) {
        if (placed_[i] != 0 || known != (history_[i].end != Event::kUnknown)) continue;
        const std::optional<uint64_t> next = After(history_[i], value);
        if (!next || (!known && *next == value)) continue;
        placed_[i] = 1;
        if (From(*next)) return true;
        placed_[i] = 0;
      }
    }
    return false;
  }

 private:
  std::vector<Event> history_;
  std::string placed_;
  std::set<std::pair<uint64_t, std::string>> visited_;
};

}  // namespace

bool IsLinearizable(std::vector<Event> history) { return Search(std::move(history)).From(0); }

}  // namespace flit::testing
