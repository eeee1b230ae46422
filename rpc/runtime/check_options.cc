#include "flit/rpc/runtime/check_options.h"

#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "flit/rpc/protocol/wire.h"

namespace flit::internal {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;

struct Rule {
  bool holds;
  const char* field;
  const char* must_be;
};

template <typename T>
bool Within(T value, std::type_identity_t<T> least, std::type_identity_t<T> most) {
  return value >= least && value <= most;
}

}  // namespace

absl::Status CheckOptions(const EndpointOptions& options) {
  const Limits& limits = options.limits;
  const std::initializer_list<Rule> rules = {
      {Within(options.workers, 1, kMostThreads), "workers", "from 1 to 1,024"},
      {options.default_timeout > Duration::zero(), "default_timeout", "positive"},
      {Within(options.peer_timeout, milliseconds(10), hours(24)), "peer_timeout",
       "from 10 ms to a day"},
      {Within(options.session_lease, milliseconds(1000), hours(24)), "session_lease",
       "from a second to a day"},
      {options.spin >= Duration::zero(), "spin", "zero or more"},
      {Within(options.inject_loss, 0, 1), "inject_loss", "from 0 to 1"},
      {limits.max_message_bytes <= kLargestMessage, "limits.max_message_bytes", "at most 1 GiB"},
      {Within(limits.window, 1, wire::kMaxWindow), "limits.window", "from 1 to 16,384"},
      {limits.max_queued_calls > 0, "limits.max_queued_calls", "positive"},
      {limits.max_sessions > 0, "limits.max_sessions", "positive"},
      {limits.max_active_handlers > 0, "limits.max_active_handlers", "positive"},
      {limits.reassembly_bytes > 0, "limits.reassembly_bytes", "positive"},
      {limits.reassembly_bytes_per_session > 0, "limits.reassembly_bytes_per_session", "positive"},
      {limits.retained_bytes > 0, "limits.retained_bytes", "positive"},
      {limits.retained_bytes_per_session > 0, "limits.retained_bytes_per_session", "positive"},
      {limits.pool_bytes > 0, "limits.pool_bytes", "positive"},
  };
  for (const Rule& rule : rules) {
    if (!rule.holds) {
      return absl::InvalidArgumentError(absl::StrCat(rule.field, " must be ", rule.must_be));
    }
  }
  return absl::OkStatus();
}

}  // namespace flit::internal
