// What the endpoints of one registered transport share: the device, and the threads that serve it.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/adapter/errands.h"
#include "flit/transport/verbs/adapter/handle_cache.h"
#include "flit/transport/verbs/adapter/watcher.h"
#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

struct Adapter {
  static constexpr size_t kMostHandles = 16'384;

  static absl::StatusOr<std::shared_ptr<Adapter>> Open(const VerbsOptions& options,
                                                       size_t most_handles = kMostHandles);

  std::shared_ptr<Device> device;
  std::unique_ptr<HandleCache> handles;
  std::unique_ptr<Watcher> watcher;
  std::unique_ptr<Errands> errands;
};

}  // namespace flit::internal::verbs
