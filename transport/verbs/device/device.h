// An open port and its protection domain, which all endpoints of a transport share, and with them
// their registered memory. Whatever is made from it keeps it alive. Thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/device/owned.h"
#include "flit/transport/verbs/device/queue_address.h"
#include "flit/transport/verbs/device/survey.h"

namespace flit::internal::verbs {

class Device {
 public:
  static absl::StatusOr<std::shared_ptr<Device>> Open(const VerbsOptions& options);

  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  const Choice& choice() const { return choice_; }
  // Whether it has memory windows of type 2, without which large transfers use datagrams.
  bool has_windows() const { return has_windows_; }
  // Only before the device is shared with other threads.
  void set_has_windows(bool has_windows) { has_windows_ = has_windows; }
  Host host() const { return {choice_.gid.address, lid_.load(std::memory_order_relaxed)}; }

  // How to reach `peer` from this port as it is now: a GID that was removed and has come back may
  // have another index. Makes system calls.
  absl::StatusOr<ibv_ah_attr> PathTo(const Host& peer) const;

  // On RoCE this waits for the peer's MAC address, for up to a second.
  absl::StatusOr<Owned<ibv_ah>> CreateHandle(const Host& peer) const;

  // Makes a non-blocking channel on which completion queues can signal.
  absl::StatusOr<Owned<ibv_comp_channel>> CreateCompletionChannel() const;

  // Takes the device's pending events, without blocking. True if paths may have changed.
  bool TakeEvents();

 private:
  Device(Choice choice, const VerbsOptions& options, Owned<ibv_context> context,
         Owned<ibv_pd> domain);

  const Choice choice_;
  const uint8_t traffic_class_;
  const uint8_t service_level_;
  const Owned<ibv_context> context_;
  const Owned<ibv_pd> domain_;
  bool has_windows_ = false;
  std::atomic<uint16_t> lid_;
};

// Like SystemError(), for a step that locks memory: it names the memlock limit if that may be why.
absl::Status LockingError(int error, std::string_view action);

}  // namespace flit::internal::verbs
