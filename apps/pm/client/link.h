// Opens a handle on one server's region.
#pragma once

#include <memory>
#include <string>

#include "flit/apps/pm/client/pipe.h"
#include "flit/apps/pm/protocol/wire.h"

namespace flit::pm::internal {

// A region on one server, and how to open it.
struct Place {
  std::string address;
  std::string name;
  OpenOptions options;
};

// An open handle.
struct Link {
  std::shared_ptr<Pipe> pipe;
  RegionInfo info;
  Description region;  // As it was after earlier writers were fenced.
};

Task<absl::StatusOr<Description>> Describe(Endpoint& endpoint, Place place);

// Opens a handle, and negotiates its path.
Task<absl::StatusOr<Link>> OpenLink(Endpoint& endpoint, Place place, EpochRule rule,
                                    uint64_t epoch);

}  // namespace flit::pm::internal
