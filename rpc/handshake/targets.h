// The routes to which one handshake says hello: every address of every rail's name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "flit/rpc/link/rails.h"

namespace flit::internal {

// A target keeps its index while names change, since a hello's token carries that index.
class Targets {
 public:
  struct Target {
    Route route;
    uint32_t rail = 0;
    bool is_detour = false;   // It leaves from a new local port, or is near.
    bool is_current = false;  // The latest look-up gave it.
    bool was_tried = false;
    bool has_refused = false;
    bool has_bounced = false;
  };

  explicit Targets(Rails& rails) : rails_(rails) {}

  size_t size() const { return targets_.size(); }
  Target& operator[](size_t index) { return targets_[index]; }

  // Looks the addresses up again. An error is about an invalid address, or about all of them.
  // The target `in_use` is not replaced.
  absl::Status Resolve(std::span<const std::string> addresses, size_t in_use);
  // The same peer from a new local port; nullopt if the transport has none.
  std::optional<size_t> AddDetour(size_t in_use);

  // A route through shared memory. It is never in turn.
  size_t AddNear(const Route& route, size_t in_use);

  // The next in turn among the current targets.
  std::optional<size_t> TakeTurn();
  int CountCurrent() const;
  bool AllHaveRefused() const;
  // Whether some have bounced a hello, and the rest have refused.
  bool AllHaveBounced() const;
  void ForgetAnswers();
  // Separated by commas.
  std::string DescribeTried() const;

 private:
  size_t FindOrAdd(uint32_t rail, const Route& route, size_t in_use);

  Rails& rails_;
  absl::InlinedVector<Target, 1> targets_;
  size_t next_turn_ = 0;
  size_t next_to_replace_ = 0;
};

}  // namespace flit::internal
