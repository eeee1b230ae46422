// What the two ends tell each other to set up a connection. See docs/services/pm-rdma.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/transport/verbs/one_sided.h"

namespace flit::pm::internal {

namespace verbs = ::flit::internal::verbs;

struct ClientTerms {
  static absl::StatusOr<ClientTerms> Parse(std::string_view bytes);
  std::string Serialize() const;

  verbs::RcAddress connection;
  std::string why_not_native;  // A phrase to follow "the client". Empty if it has FLUSH.
};

struct ServerTerms {
  static absl::StatusOr<ServerTerms> Parse(std::string_view bytes);
  std::string Serialize() const;

  verbs::RcAddress connection;
  bool native = false;
  Range range = {};      // The part of the region that is exposed. Never empty.
  uint64_t address = 0;  // The server's address of the range's first byte.
  uint32_t key = 0;
};

}  // namespace flit::pm::internal
