#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/transport/verbs/channel_address.h"

// What the two ends tell each other to set up a channel. See docs/pm-rdma.md.
namespace flit::pm::internal {

namespace verbs = ::flit::internal::verbs;

struct ClientTerms {
  static absl::StatusOr<ClientTerms> Parse(std::string_view bytes);
  std::string Serialize() const;

  verbs::ChannelAddress channel;
  std::string why_not_native;  // Follows "the client". Empty if it has the verbs.
};

struct ServerTerms {
  static absl::StatusOr<ServerTerms> Parse(std::string_view bytes);
  std::string Serialize() const;

  verbs::ChannelAddress channel;
  bool native = false;
  Range range = {};      // Of the region. Not empty.
  uint64_t address = 0;  // Of the range's first byte.
  uint32_t key = 0;
};

}  // namespace flit::pm::internal
