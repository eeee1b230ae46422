// The server that a command speaks to, as the flags name it.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/schema/schema_flags.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/channel.h"

namespace flit::apps::shell {

struct Target {
  void AddTo(Command& command);
  void AddMetadataTo(Command& command);

  // Starts the device, so call one of these once. Prepare may change `address`.
  absl::StatusOr<EndpointOptions> Prepare();
  // A channel has its own thread, which keeps the session while input or output blocks.
  absl::StatusOr<Channel> Connect();

  // What the server tells of the service or method of this name, or of all if it is empty.
  absl::StatusOr<Schema> Reflect(const Channel& channel, const std::string& name) const;

  std::string address;
  std::optional<Duration> timeout;
  Metadata metadata;
  TransportFlags transport;
};

// A call's error as a command's own: its code, whether it ran, and its text.
absl::Status DescribeFailure(const absl::Status& error);

// Takes "shop.Cart/Add" and "/shop.Cart/Add" for "shop.Cart.Add".
std::string DottedName(std::string name);

}  // namespace flit::apps::shell
