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

// No event can tell apart the values that nobody reads or expects, so they all become one.
std::vector<Event> MergeUnseenValues(std::vector<Event> history) {
  constexpr uint64_t kUnseen = UINT64_MAX;
  std::set<uint64_t> seen = {0};
  for (const Event& event : history) {
    if (event.kind == Event::Kind::kGet) seen.insert(event.value);
    if (event.kind == Event::Kind::kSwap) seen.insert(event.expected);
  }
  for (Event& event : history) {
    if (!seen.contains(event.value)) event.value = kUnseen;
  }
  return history;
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
    // Of events with no outcome that always do the same, it is enough to try the earliest.
    std::set<std::pair<std::optional<uint64_t>, uint64_t>> effects_tried;
    // Those with an outcome go first, since most of the others never took effect.
    for (const bool known : {true, false}) {
      for (size_t i = 0; i < history_.size() && history_[i].start <= first_end; ++i) {
        if (placed_[i] != 0 || known != (history_[i].end != Event::kUnknown)) continue;
        const std::optional<uint64_t> next = After(history_[i], value);
        if (!next || (!known && *next == value)) continue;
        const std::optional<uint64_t> condition =
            history_[i].kind == Event::Kind::kSwap ? std::optional(value) : std::nullopt;
        if (!known && !effects_tried.emplace(condition, *next).second) continue;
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

bool IsLinearizable(std::vector<Event> history) {
  return Search(MergeUnseenValues(std::move(history))).From(0);
}

}  // namespace flit::testing
