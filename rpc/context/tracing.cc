#include "flit/rpc/context/tracing.h"

#include <algorithm>
#include <charconv>
#include <memory>
#include <random>
#include <span>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "flit/base/fork.h"

namespace flit {
namespace {

// Where the fields of "00-<trace>-<span>-<flags>" begin, and where it ends.
constexpr size_t kTraceAt = 3;
constexpr size_t kSpanAt = 36;
constexpr size_t kFlagsAt = 53;
constexpr size_t kTraceParentLength = 55;

// Reads lower-case hexadecimal digits at `at`, which a dash or the end of the text must follow.
bool ReadField(std::string_view text, size_t at, std::span<uint8_t> bytes) {
  const size_t end = at + 2 * bytes.size();
  if (std::min(text.find_first_not_of("0123456789abcdef", at), text.size()) != end) return false;
  for (uint8_t& byte : bytes) {
    std::from_chars(text.data() + at, text.data() + at + 2, byte, 16);
    at += 2;
  }
  return end == text.size() || text[end] == '-';
}

bool IsZero(std::span<const uint8_t> id) { return std::ranges::count(id, 0) == std::ssize(id); }

std::string HexOf(std::span<const uint8_t> id) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(id.data()), id.size()});
}

// A child of fork() must not repeat its parent's ids, so it seeds a generator of its own.
std::mt19937_64& ThreadRandom() {
  struct Generator {
    internal::ForkWatch fork;
    std::mt19937_64 engine;
  };
  thread_local std::unique_ptr<Generator> generator;
  if (generator == nullptr || generator->fork.inherited()) {
    std::random_device device;
    std::seed_seq seed = {device(), device(), device(), device()};
    generator = std::make_unique<Generator>();
    generator->engine.seed(seed);
  }
  return generator->engine;
}

void DrawId(std::span<uint8_t> id) {
  do {
    std::ranges::generate(id, std::ref(ThreadRandom()));
  } while (IsZero(id));
}

// By the standard, two values are as good as none.
std::optional<TraceParent> TraceParentIn(const Metadata& metadata) {
  const std::vector<std::string_view> values = metadata.GetAll(kTraceParent);
  return values.size() == 1 ? TraceParent::Parse(values[0]) : std::nullopt;
}

Span BeginSpan(const CallInfo& call, const std::optional<TraceParent>& parent) {
  Span span;
  if (parent) {
    span.context = *parent;
    span.parent_span_id = parent->span_id;
  } else {
    DrawId(span.context.trace_id);
    span.context.sampled = true;
  }
  DrawId(span.context.span_id);
  for (const std::string_view state : call.metadata.GetAll(kTraceState))
    span.trace_state.append(span.trace_state.empty() ? "" : ",").append(state);
  span.name = call.method_name.empty() ? absl::StrCat("method ", call.method)
                                       : std::string(call.method_name);
  span.is_server = call.peer != nullptr;
  if (span.is_server) span.peer = call.peer->address;
  span.start = std::chrono::system_clock::now();
  return span;
}

}  // namespace

std::optional<TraceParent> TraceParent::Parse(std::string_view text) {
  TraceParent parsed;
  std::array<uint8_t, 1> version = {};
  std::array<uint8_t, 1> flags = {};
  if (text.size() < kTraceParentLength || !ReadField(text, 0, version) ||
      !ReadField(text, kTraceAt, parsed.trace_id) || !ReadField(text, kSpanAt, parsed.span_id) ||
      !ReadField(text, kFlagsAt, flags)) {
    return std::nullopt;
  }
  // Only later versions may have further fields.
  if (version[0] == 0xFF || (version[0] == 0 && text.size() != kTraceParentLength) ||
      IsZero(parsed.trace_id) || IsZero(parsed.span_id)) {
    return std::nullopt;
  }
  parsed.sampled = (flags[0] & 1) != 0;
  return parsed;
}

std::string TraceParent::ToString() const {
  return absl::StrCat("00-", HexOf(trace_id), "-", HexOf(span_id), sampled ? "-01" : "-00");
}

Interceptor Tracing(TracingOptions options) {
  return [options = std::make_shared<const TracingOptions>(std::move(options))](CallInfo& call) {
    const std::optional<TraceParent> parent = TraceParentIn(call.metadata);
    if (parent && !parent->sampled) return absl::OkStatus();
    if (!parent) {
      call.metadata.Remove(kTraceParent);
      call.metadata.Remove(kTraceState);
      if (!(std::uniform_real_distribution<>()(ThreadRandom()) < options->sample_ratio))
        return absl::OkStatus();
    }
    Span span = BeginSpan(call, parent);
    call.metadata.Set(kTraceParent, span.context.ToString());
    call.OnEnd([options, span = std::move(span)](CallInfo&, const absl::Status& outcome,
                                                 Duration elapsed) mutable {
      span.status = outcome;
      span.duration = elapsed;
      if (options->on_span) options->on_span(span);
    });
    return absl::OkStatus();
  };
}

}  // namespace flit
