#include "flit/transport/verbs/connection/window_probe.h"

#include <thread>

#include "flit/transport/verbs/connection/rc_connection.h"
#include "flit/transport/verbs/device/registered_memory.h"

namespace flit::internal::verbs {
namespace {

constexpr Duration kPatience = std::chrono::seconds(1);

bool ClaimsWindows(const Device& device) {
  ibv_device_attr limits = {};
  constexpr unsigned kType2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return ibv_query_device(device.context(), &limits) == 0 &&
         (limits.device_cap_flags & kType2) != 0;
}

// Only a window of type 2 can be invalidated by its key.
bool BindsAndInvalidates(const std::shared_ptr<Device>& device) {
  std::byte bytes[64] = {};
  const auto memory = RegisteredMemory::Create(device, bytes);
  const auto connection = RcConnection::Create(device, {.depth = 2, .shares_domain = true});
  const Owned<ibv_mw> window(ibv_alloc_mw(device->domain(), IBV_MW_TYPE_2));
  if (!memory.ok() || !connection.ok() || window == nullptr) return false;
  absl::StatusOr<WorkQueue> work =
      (*connection)->Connect((*connection)->address(), PeerAccess::kReadWrite);
  const uint32_t key = ibv_inc_rkey(window->rkey);
  bool is_well = work.ok() &&
                 work->Add({.verb = Work::Verb::kBind,
                            .remote_key = key,
                            .length = sizeof(bytes),
                            .local = bytes,
                            .window = window.get(),
                            .region = (*memory)->region()}) &&
                 work->Add({.verb = Work::Verb::kUnbind, .remote_key = key}) && work->Send().ok();
  for (const Instant give_up = Instant::clock::now() + kPatience;
       is_well && work->completed() != work->added(); std::this_thread::yield())
    is_well = Instant::clock::now() < give_up && work->Poll().ok();
  return is_well;
}

}  // namespace

// Broadcom's bnxt_re claims them, and cannot allocate one. Intel's irdma can, but does not claim
// them, and some of its versions bind every window as type 1.
void ProbeWindows(const std::shared_ptr<Device>& device) {
  device->set_has_windows(Owned<ibv_mw>(ibv_alloc_mw(device->domain(), IBV_MW_TYPE_2)) != nullptr);
  if (device->has_windows() && !ClaimsWindows(*device))
    device->set_has_windows(BindsAndInvalidates(device));
}

}  // namespace flit::internal::verbs
