// The server's side of --floor.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/floor/verbs_link.h"
#include "flit/apps/bench/workload/verbs_end.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/startup/verbs_flags.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {

// Refuses a transport for which there is no floor.
absl::Status CheckFloorExists(const apps::TransportFlags& transport);

// Lets one client at a time measure the floor. A slice runs inside a handler, which puts it on the
// same core as Flit's slices and keeps Flit from polling meanwhile.
class FloorService {
 public:
  // It must outlive the endpoint's polling.
  void Serve(Endpoint& endpoint, const apps::TransportFlags& transport, size_t max_message_bytes);

 private:
  absl::Status OpenLink(const std::string& address);
  absl::Status OpenVerbsLink(std::span<const std::byte> request);
  void Open(Request request, const std::string& address);
  void RunSlice(Request request);

  apps::TransportFlags transport_;
  size_t max_message_bytes_ = 0;
  std::unique_ptr<Link> link_;
  uint64_t link_name_ = 0;
  VerbsEnd verbs_end_ = {};
  uint64_t client_ = 0;  // The session that opened the link last.
  MessageBuffers buffers_;
};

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
