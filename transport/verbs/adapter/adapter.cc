#include "flit/transport/verbs/adapter/adapter.h"

#include <utility>

#include "flit/transport/verbs/connection/window_probe.h"

namespace flit::internal::verbs {

absl::StatusOr<std::shared_ptr<Adapter>> Adapter::Open(const VerbsOptions& options,
                                                       size_t most_handles) {
  absl::StatusOr<std::shared_ptr<Device>> device = Device::Open(options);
  if (!device.ok()) return device.status();
  ProbeWindows(*device);
  absl::StatusOr<std::unique_ptr<HandleCache>> handles = HandleCache::Start(*device, most_handles);
  if (!handles.ok()) return handles.status();
  absl::StatusOr<std::unique_ptr<Watcher>> watcher = Watcher::Start();
  if (!watcher.ok()) return watcher.status();

  auto adapter = std::make_shared<Adapter>(*std::move(device), *std::move(handles),
                                           *std::move(watcher), std::make_unique<Errands>());
  const absl::Status status =
      adapter->watcher->Add(adapter->device->context()->async_fd,
                            [&events = *adapter->device, &cache = *adapter->handles] {
                              if (events.TakeEvents()) cache.RetireAll();
                            });
  if (!status.ok()) return status;
  return adapter;
}

}  // namespace flit::internal::verbs
