// Decides whether a session's new call may start.
#pragma once

#include <algorithm>
#include <cstdint>

#include "flit/rpc/server/server_context.h"
#include "flit/rpc/server/verdict.h"
#include "flit/rpc/wire/stream_records.h"

namespace flit::internal {

// Counts the session's active calls: those that are arriving, queued for a worker or in a handler.
class Admission {
 public:
  // A cancelled call leaves its slot while its handler may go on, so two windows can be active.
  Admission(const wire::Parameters& agreed, const Limits& limits)
      : max_message_(agreed.max_message),
        most_active_(std::min(2 * agreed.window, limits.max_active_handlers_per_session)) {}

  uint32_t max_message() const { return max_message_; }
  bool has_active_calls() const { return active_ != 0; }
  uint32_t active_handlers() const { return active_ - exchanges_; }

  // Why a call of `size` bytes has to be refused, or kNone.
  [[gnu::always_inline]] Verdict Check(ServerContext& server, MethodId method, size_t size) const {
    if (method == wire::kExchangeMethod) return CheckExchange(server, size);
    if (server.draining) return Verdict::kShuttingDown;
    const Method* const found = server.handlers.Find(method);
    if (found == nullptr) return server.starting ? Verdict::kStarting : Verdict::kUnknownMethod;
    if (size > max_message_) return Verdict::kTooLarge;
    if (active_ - exchanges_ >= most_active_) return Verdict::kSessionHandlersFull;
    if (server.active_calls - server.active_exchanges >= server.most_active_calls)
      return Verdict::kEndpointHandlersFull;
    return found->is_full() ? Verdict::kMethodFull : Verdict::kNone;
  }
  // False only if Check would find the call within the session's and the endpoint's limits.
  [[gnu::always_inline]] bool MayBeAtLimit(const ServerContext& server, size_t size) const {
    return Seldom(size > max_message_) || Seldom(active_ >= most_active_) ||
           Seldom(server.active_calls >= server.most_active_calls);
  }

  void Activate(ServerContext& server) {
    ++active_;
    ++server.active_calls;
  }

  // Call after Activate, for an exchange.
  void CountExchange(ServerContext& server) {
    ++exchanges_;
    ++server.active_exchanges;
  }

  void Deactivate(ServerContext& server) {
    --active_;
    --server.active_calls;
  }
  // The same, and frees the request's memory.
  [[gnu::always_inline]] void Deactivate(ServerContext& server, ServerCall& call) {
    Deactivate(server);
    if (call.method == wire::kExchangeMethod) {
      --exchanges_;
      --server.active_exchanges;
    }
    call.DropBody();
    if (call.counts_for_method) server.handlers.Deactivate(call.method);
    if (call.transfer != nullptr) [[unlikely]] {
      server.memory.Release(*call.transfer);
      server.transfers.Delete(std::exchange(call.transfer, nullptr));
    }
  }

 private:
  // An exchange serves streams that were accepted earlier, and is answered at once. So neither a
  // shutdown nor other calls keep it out.
  Verdict CheckExchange(const ServerContext& server, size_t size) const {
    constexpr size_t kMostExchanges = 65'536;
    if (size > max_message_) return Verdict::kTooLarge;
    if (exchanges_ >= wire::kMaxWindow) return Verdict::kSessionHandlersFull;
    return server.active_exchanges < kMostExchanges ? Verdict::kNone
                                                    : Verdict::kEndpointHandlersFull;
  }

  const uint32_t max_message_;
  const uint16_t most_active_;
  uint16_t active_ = 0;     // At most three of the largest window.
  uint16_t exchanges_ = 0;  // Those of the active calls that no limit on handlers counts.
};

}  // namespace flit::internal
