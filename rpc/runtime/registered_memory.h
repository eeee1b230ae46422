// What the copies of a MemoryRegion, and the buffers that wrap it, share.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <tuple>

#include "flit/rpc/runtime/inbox.h"
#include "flit/transport/transport.h"

namespace flit::internal {

struct RegisteredMemory {
  // In a child of fork(), ending the registration would end the parent's.
  ~RegisteredMemory() {
    if (inbox->inherited()) std::ignore = registration.release();
  }

  std::span<std::byte> memory;
  std::unique_ptr<Registration> registration;
  std::shared_ptr<Inbox> inbox;  // Where release callbacks run.
};

}  // namespace flit::internal
