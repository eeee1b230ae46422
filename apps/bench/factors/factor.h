// The settings that `flit-bench factors` changes, one at a time and at both ends.
#pragma once

#include <array>
#include <cstdint>

#include "flit/rpc/options.h"

namespace flit::bench {

struct Factor {
  const char* name;
  void (*apply)(EndpointOptions&);
};

// The first changes nothing, and every other is compared with it.
inline constexpr std::array<Factor, 8> kFactors = {{
    {"default", [](EndpointOptions&) {}},
    {"no_batched_timestamps", [](EndpointOptions& o) { o.shortcuts.batched_timestamps = false; }},
    {"no_timely_bypass", [](EndpointOptions& o) { o.shortcuts.timely_bypass = false; }},
    {"no_pacer_bypass", [](EndpointOptions& o) { o.shortcuts.pacer_bypass = false; }},
    {"no_preallocated_replies",
     [](EndpointOptions& o) { o.shortcuts.preallocated_replies = false; }},
    {"no_in_place_requests", [](EndpointOptions& o) { o.shortcuts.in_place_requests = false; }},
    {"no_packet_sharing", [](EndpointOptions& o) { o.shortcuts.packet_sharing = false; }},
    {"no_congestion_control", [](EndpointOptions& o) { o.congestion.enabled = false; }},
}};

// Asks `factors-server` to replace its endpoint with one that has these settings.
struct NextSlice {
  uint32_t factor;
  uint32_t pauses;
  uint32_t without_keys;
};

}  // namespace flit::bench
