#pragma once

#include <memory>
#include <span>
#include <string>

#include "flit/apps/bench/floor/link.h"
#include "flit/apps/bench/floor/message_buffers.h"
#include "flit/apps/bench/verbs_end.h"
#include "flit/apps/common/transport_flags.h"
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
  uint16_t udp_port_ = 0;
  VerbsEnd verbs_end_ = {};
  uint64_t client_ = 0;  // The session that opened the link last.
  MessageBuffers buffers_;
};

}  // namespace flit::bench
