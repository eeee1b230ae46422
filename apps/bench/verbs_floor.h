#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/verbs_link.h"
#include "flit/apps/common/verbs_flags.h"

namespace flit::bench {

// Opens the floor's link on the port that Flit uses for the same flags.
inline absl::StatusOr<std::unique_ptr<VerbsLink>> OpenVerbsFloor(const apps::VerbsFlags& flags) {
  const auto choice = flags.Choose();
  if (!choice.ok()) return choice.status();
  const VerbsOptions options = flags.Options();
  return VerbsLink::Open({.device = choice->device,
                          .port = choice->port.number,
                          .gid_index = static_cast<uint8_t>(choice->gid.index),
                          .mtu = choice->mtu,
                          .traffic_class = options.traffic_class,
                          .service_level = options.service_level});
}

}  // namespace flit::bench
