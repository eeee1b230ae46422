// Distributed tracing, by W3C Trace Context: the metadata keys "traceparent" and "tracestate".
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "flit/rpc/context/interceptor.h"
#include "flit/rpc/context/parent.h"

namespace flit {

// The value of a "traceparent".
struct TraceParent {
  // Nullopt unless it is valid.
  static std::optional<TraceParent> Parse(std::string_view text);
  std::string ToString() const;

  std::array<uint8_t, 16> trace_id = {};
  std::array<uint8_t, 8> span_id = {};
  bool sampled = false;

  friend bool operator==(const TraceParent&, const TraceParent&) = default;
};

// A call or stream that has ended, in OpenTelemetry's terms. Later releases may add fields.
struct Span {
  TraceParent context;
  std::array<uint8_t, 8> parent_span_id = {};  // Zeros if this span began the trace.
  std::string trace_state;
  std::string name;        // The method's, or else "method" and its id.
  bool is_server = false;  // The span's kind: SERVER or CLIENT.
  std::string peer;        // At a server, the client's address.
  std::chrono::system_clock::time_point start;
  Duration duration = {};
  absl::Status status;
};

struct TracingOptions {
  // Gets each sampled span, on its endpoint's thread, which it should not keep waiting.
  std::function<void(const Span&)> on_span = {};
  // The share of calls without a valid "traceparent" that begin a trace. The others stay untraced.
  double sample_ratio = 1;
};

// An interceptor, for either end, that makes a span of each traced call. It puts that span in the
// call's "traceparent", where the server, the handler and its nested calls find it.
Interceptor Tracing(TracingOptions options);

}  // namespace flit
