// The flags that choose an RDMA port.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/transport/verbs/device/survey.h"

namespace flit::apps {

// The --verbs flags, which stand for the fields of VerbsOptions.
struct VerbsFlags {
  void AddTo(Command& command);

  VerbsOptions Options() const;

  // The port and GID that they select, or what to do for want of one.
  absl::StatusOr<internal::verbs::Choice> Choose() const;

  // Those that were given, as they would be written.
  std::vector<std::string> Given() const;

  std::string device;
  uint64_t port = 0;
  std::string gid;
  uint64_t mtu = 0;
  uint64_t traffic_class = 0;
  uint64_t service_level = 0;
};

}  // namespace flit::apps
