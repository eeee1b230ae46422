#include "flit/tests/sim/ledger.h"

#include <algorithm>
#include <cstring>

#include "flit/tests/rpc/pattern.h"

namespace flit::testing {

uint64_t Ledger::Add(const Entry& entry) {
  entries_.push_back(entry);
  most_pending_ = std::max(most_pending_, ++pending_);
  return result.calls++;
}

std::optional<uint64_t> Ledger::CheckBody(std::span<const std::byte> body) {
  uint64_t id = UINT64_MAX;
  if (body.size() >= sizeof(id)) std::memcpy(&id, body.data(), sizeof(id));
  const bool intact = id < entries_.size() &&
                      body.size() == sizeof(id) + entries_[id].payload_size &&
                      HasPattern(body.subspan(sizeof(id)), id);
  Require(intact, "a handler saw a request that was never sent", id);
  return intact ? std::optional(id) : std::nullopt;
}

void Ledger::OnHandlerRun(uint64_t id) {
  Require(++entries_[id].runs == 1, "a handler ran twice", id);
  Require(!entries_[id].declared_not_run, "a handler ran after 'did not run'", id);
}

void Ledger::OnCompleted(uint64_t id, const absl::StatusOr<MsgBuf>& reply, Instant now) {
  Entry& entry = entries_[id];
  Require(!std::exchange(entry.completed, true), "a call completed twice", id);
  Require(!entry.starting, "a callback ran inside Call", id);
  // A session looks for expired calls less often when it has many: 100 ns for each.
  const Duration between_scans = std::chrono::milliseconds(most_pending_ / 10'000);
  Require(now - between_scans <= entry.due, "a call outlasted its deadline", id);
  --pending_;
  result.history = (result.history * 31 + id) * 31 + now.time_since_epoch().count() +
                   static_cast<int>(reply.status().code());
  if (reply.ok()) {
    ++result.succeeded;
    Require(entry.runs == 1, "a call succeeded without running", id);
    Require(reply->size() == entry.reply_size && HasPattern(*reply, ReplySeed(id)),
            "a reply is not what the handler sent", id);
    return;
  }
  if (entry.must_succeed) Violate("a call failed with " + reply.status().ToString(), id);
  entry.declared_not_run = !MayHaveRun(reply.status());
  result.did_not_run += entry.declared_not_run ? 1 : 0;
  Require(!entry.declared_not_run || entry.runs == 0, "'did not run' after the handler ran", id);
}

void Ledger::Violate(std::string_view what, std::optional<uint64_t> id) {
  if (violated()) return;
  result.violation = what;
  if (id) result.violation += " (call " + std::to_string(*id) + ")";
}

}  // namespace flit::testing
