// A scenario's record of every call, against which the guarantees are checked.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/tests/sim/scenario.h"

namespace flit::testing {

// What one call's handler is to do.
enum class Behaviour : uint8_t {
  kReply,
  kSlow,
  kSilent,
  kFail,
  kDrop,
  kNested,
  kUnknownMethod,
  kBulk
};

// Every call of a scenario, as both its ends saw it. It holds them against guarantees 1 to 4.
class Ledger {
 public:
  struct Entry {
    Behaviour behaviour = Behaviour::kReply;
    uint32_t payload_size = 0;  // After the 8 bytes of the call's id.
    uint32_t reply_size = 0;
    uint32_t bulk_size = 0;
    bool must_succeed = false;  // Nothing in the scenario excuses a failure.
    Instant due = kNever;       // By when the call has to have completed.

    bool starting = false;  // Inside Session::Call.
    bool completed = false;
    bool declared_not_run = false;
    int runs = 0;
  };

  uint64_t Add(const Entry& entry);
  Entry& operator[](uint64_t id) { return entries_[id]; }

  // Returns the call's id, or nullopt if the body is not one that was sent.
  std::optional<uint64_t> CheckBody(std::span<const std::byte> body);
  void OnHandlerRun(uint64_t id);
  void OnCompleted(uint64_t id, const absl::StatusOr<MsgBuf>& reply, Instant now);

  void Require(bool holds, std::string_view what, std::optional<uint64_t> id = std::nullopt) {
    if (!holds) Violate(what, id);
  }

  static uint64_t ReplySeed(uint64_t id) { return ~id; }

  uint64_t pending() const { return pending_; }
  bool violated() const { return !result.violation.empty(); }

  ScenarioResult result;

 private:
  void Violate(std::string_view what, std::optional<uint64_t> id);

  std::deque<Entry> entries_;
  uint64_t pending_ = 0;
  uint64_t most_pending_ = 0;
};

}  // namespace flit::testing
