// Lets Flit and the kernel use one port. Flit takes only the datagrams for the UDP ports that it
// has claimed, and the kernel keeps everything else.
#pragma once

#include <future>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/dpdk/kernel/interface.h"
#include "flit/transport/dpdk/kernel/xdp_filter.h"
#include "flit/transport/dpdk/neighbor_table.h"

namespace flit::internal {

// Once ServeArp has been called, it must last until the process exits.
class KernelShare {
 public:
  // While it lasts, no socket of the kernel's can have the port, whose datagrams it would never
  // get.
  struct Claim {
    UniqueFd socket = UniqueFd();
    XdpFilter::Admission admission;
  };

  static absl::StatusOr<std::unique_ptr<KernelShare>> Open(const KernelInterface& interface);

  void SetFilter(XdpFilter filter) { filter_.emplace(std::move(filter)); }
  // Returns an errno value, or 0.
  int ClaimPort(const Station& station, Claim& claim);

  // The kernel needs every ARP frame, so a thread reads copies of them from a packet socket.
  void ServeArp(const Station& self, NeighborTable& neighbors) {
    served_.set_value({self, &neighbors});
  }
  // Thread-safe.
  void SendArp(const ArpFrame& arp) const;

 private:
  struct Served {
    Station self;
    NeighborTable* neighbors = nullptr;
  };

  explicit KernelShare(UniqueFd arp) : arp_(std::move(arp)) {}

  [[noreturn]] void AnswerArp(const Served& served) const;

  const UniqueFd arp_;
  std::promise<Served> served_;
  std::optional<XdpFilter> filter_;
};

}  // namespace flit::internal
