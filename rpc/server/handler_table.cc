#include "flit/rpc/server/handler_table.h"

#include <algorithm>
#include <bit>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

std::string DescribeMethod(MethodId id, const std::string& name) {
  return name.empty() ? absl::StrCat("method ", id)
                      : absl::StrCat("method ", id, " (", absl::Utf8SafeCEscape(name), ")");
}

// By default one method leaves an eighth of the endpoint's limit to the others, unless that is
// small.
uint32_t MostActive(const MethodDefinition& method, const Limits& limits) {
  constexpr uint32_t kSmallLimit = 1024;
  const uint32_t all = limits.max_active_handlers;
  if (method.max_active != 0) return method.max_active;
  return method.stream_handler ? UINT32_MAX : all - (all < kSmallLimit ? 0 : all / 8);
}

}  // namespace

absl::Status HandlerTable::Add(std::vector<MethodDefinition> methods,
                               const EndpointOptions& options) {
  const bool keep_stats = options.method_stats;
  absl::flat_hash_map<MethodId, const std::string*> names;
  for (const MethodDefinition& method : methods) {
    const std::string described = DescribeMethod(method.id, method.name);
    if (!method.handler)
      return absl::InvalidArgumentError(described + " was given an empty handler");
    if (method.id >= kFirstReservedMethod)
      return absl::InvalidArgumentError(described + " is reserved");
    const auto [earlier, first] = names.emplace(method.id, &method.name);
    const Method* served = Find(method.id);
    if (first && served == nullptr) continue;
    const std::string& other = served != nullptr ? served->name : *earlier->second;
    return absl::AlreadyExistsError(
        absl::StrCat(described, " is already registered",
                     other == method.name ? "" : " as " + DescribeMethod(method.id, other)));
  }
  for (MethodDefinition& method : methods) {
    if (keep_stats) stats_.push_back({.id = method.id, .name = method.name});
    const uint32_t most_active = MostActive(method, options.limits);
    const RunOn where = method.stream_handler ? kOnDispatchThread : method.run_on;
    methods_.emplace(method.id, new Method{.handler = std::move(method.handler),
                                           .where = where,
                                           .stats = keep_stats ? &stats_.back() : nullptr,
                                           .name = std::move(method.name),
                                           .most_active = most_active,
                                           .stream_handler = std::move(method.stream_handler),
                                           .stream_where = method.run_on,
                                           .is_intercepted = !options.interceptors.server.empty(),
                                           .proto_files = std::move(method.proto_files)});
  }
  return absl::OkStatus();
}

std::map<MethodId, Method*> HandlerTable::Served() const {
  std::map<MethodId, Method*> served;
  for (const auto& [id, method] : methods_) {
    if (id < kFirstReservedMethod) served.emplace(id, method.get());
  }
  return served;
}

void CountAnswer(MethodStats& stats, absl::StatusCode code, Duration latency) {
  const uint64_t whole_us = (std::max<int64_t>(latency.count(), 1) - 1) / 1000;
  ++stats.answered[static_cast<size_t>(code)];
  ++stats.latencies[std::min<size_t>(std::bit_width(whole_us), MethodStats::kBuckets - 1)];
  stats.total_latency += latency;
}

}  // namespace flit::internal
