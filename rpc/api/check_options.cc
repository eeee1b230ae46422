#include "flit/rpc/api/check_options.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "flit/rpc/wire/wire.h"
#include "flit/transport/transport.h"

namespace flit::internal {
namespace {

using std::chrono::hours;
using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr uint32_t kMostCredit = 64 << 20;

struct Rule {
  bool holds;
  const char* field;
  const char* must_be;
};

template <typename T>
bool Within(T value, std::type_identity_t<T> least, std::type_identity_t<T> most) {
  return value >= least && value <= most;
}

bool IsFraction(double value) { return value > 0 && value <= 1; }

bool AreAllSet(const std::vector<Interceptor>& interceptors) {
  return std::ranges::all_of(interceptors, [](const Interceptor& each) { return each != nullptr; });
}

}  // namespace

absl::Status CheckOptions(const EndpointOptions& options) {
  const Limits& limits = options.limits;
  const CongestionOptions& congestion = options.congestion;
  const std::initializer_list<Rule> rules = {
      {Within(options.workers, 1, kMostThreads), "workers", "from 1 to 1,024"},
      {options.default_timeout > Duration::zero(), "default_timeout", "positive"},
      {Within(options.peer_timeout, milliseconds(10), hours(24)), "peer_timeout",
       "from 10 ms to a day"},
      {Within(options.session_lease, milliseconds(1000), hours(24)), "session_lease",
       "from a second to a day"},
      {options.spin >= Duration::zero(), "spin", "zero or more"},
      {Within(options.inject_loss, 0, 1), "inject_loss", "from 0 to 1"},
      {Within(options.inject_jitter, Duration::zero(), milliseconds(1000)), "inject_jitter",
       "from zero to a second"},
      {options.rails.size() < kMostRails, "rails", "at most 7"},
      {options.listen.empty() ||
           std::ranges::none_of(options.rails, &std::string::empty, &RailOptions::address),
       "the address of each of rails", "set, for an endpoint that listens"},
      {options.inline_bulk_bytes <= 64 << 10, "inline_bulk_bytes", "at most 64 KiB"},
      {Within(options.rdma.chunk_bytes, 4 << 10, 64 << 20), "rdma.chunk_bytes",
       "from 4 KiB to 64 MiB"},
      {options.rdma.max_connections > 0, "rdma.max_connections", "positive"},
      {Duration(options.check_after_idle) > Duration::zero(), "check_after_idle", "positive"},
      {limits.max_message_bytes <= kMaxMessageBytes, "limits.max_message_bytes", "at most 1 GiB"},
      {Within(limits.window, 1, wire::kMaxWindow), "limits.window", "from 1 to 16,384"},
      {limits.max_queued_calls > 0, "limits.max_queued_calls", "positive"},
      {limits.max_sessions > 0, "limits.max_sessions", "positive"},
      {limits.max_active_handlers_per_session > 0, "limits.max_active_handlers_per_session",
       "positive"},
      {limits.max_active_handlers > 0, "limits.max_active_handlers", "positive"},
      {limits.max_streams > 0, "limits.max_streams", "positive"},
      {limits.max_streams_per_session > 0, "limits.max_streams_per_session", "positive"},
      {limits.max_stream_threads > 0, "limits.max_stream_threads", "positive"},
      {AreAllSet(options.interceptors.client) && AreAllSet(options.interceptors.server),
       "each of interceptors", "a function, not empty"},
      {limits.reassembly_bytes > 0, "limits.reassembly_bytes", "positive"},
      {limits.reassembly_bytes_per_session > 0, "limits.reassembly_bytes_per_session", "positive"},
      {limits.retained_bytes > 0, "limits.retained_bytes", "positive"},
      {limits.retained_bytes_per_session > 0, "limits.retained_bytes_per_session", "positive"},
      {limits.pool_bytes > 0, "limits.pool_bytes", "positive"},
      {congestion.session_limit_bits_per_s >= kMinRateLimit, "congestion.session_limit_bits_per_s",
       "at least 100,000"},
      {Within(congestion.session_credit_bytes.value_or(kMostCredit), 1024, kMostCredit),
       "congestion.session_credit_bytes", "from 1 KiB to 64 MiB"},
      {congestion.receive_budget_bytes.value_or(kMostCredit) >= 1024,
       "congestion.receive_budget_bytes", "at least 1 KiB"},
      {Within(congestion.low_rtt, microseconds(1), hours(1)), "congestion.low_rtt",
       "from 1 us to an hour"},
      {congestion.high_rtt > congestion.low_rtt && congestion.high_rtt <= hours(1),
       "congestion.high_rtt", "above low_rtt, and at most an hour"},
      {Within(congestion.low_per_base_rtt, 0, 1000), "congestion.low_per_base_rtt",
       "from 0 to 1,000"},
      {Within(congestion.high_per_base_rtt, congestion.low_per_base_rtt, 1000),
       "congestion.high_per_base_rtt", "from low_per_base_rtt to 1,000"},
      {Within(congestion.step_bits_per_s, 1, 1e12), "congestion.step_bits_per_s", "from 1 to 1e12"},
      {IsFraction(congestion.decrease), "congestion.decrease", "above 0 and at most 1"},
      {IsFraction(congestion.high_decrease), "congestion.high_decrease", "above 0 and at most 1"},
      {IsFraction(congestion.loss_decrease), "congestion.loss_decrease", "above 0 and at most 1"},
      {Within(congestion.min_bits_per_s, kMinRateLimit, 1e12), "congestion.min_bits_per_s",
       "from 100,000 to 1e12"},
      {congestion.gradient_unit > Duration::zero(), "congestion.gradient_unit", "positive"},
      {IsFraction(congestion.gradient_smoothing), "congestion.gradient_smoothing",
       "above 0 and at most 1"},
      {Within(congestion.hyperactive_after, 1, 1000), "congestion.hyperactive_after",
       "from 1 to 1,000"},
      {Within(congestion.hyperactive_factor, 1, 1000), "congestion.hyperactive_factor",
       "from 1 to 1,000"},
  };
  for (const Rule& rule : rules) {
    if (!rule.holds) {
      return absl::InvalidArgumentError(absl::StrCat(rule.field, " must be ", rule.must_be));
    }
  }
  return absl::OkStatus();
}

}  // namespace flit::internal
