// The floor's link on an RDMA device.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/workload/verbs_end.h"

namespace flit::bench {

// The port that Flit uses, and how.
struct VerbsPort {
  std::string device;
  uint8_t port = 1;
  uint8_t gid_index = 0;
  uint32_t mtu = 0;
  uint8_t traffic_class = 0;
  uint8_t service_level = 0;
};

// A UD queue pair, with inline and unsignaled sends, one doorbell for a burst, batched reposting,
// and tails gathered from where they lie.
class VerbsLink : public Link {
 public:
  static absl::StatusOr<std::unique_ptr<VerbsLink>> Open(const VerbsPort& port);

  virtual VerbsEnd end() const = 0;

  // Call once, before sending.
  virtual absl::Status Connect(const VerbsEnd& peer) = 0;
};

}  // namespace flit::bench
