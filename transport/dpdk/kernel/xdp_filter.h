// The XDP program that gives Flit's datagrams to its AF_XDP sockets, and all else to the kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"
#include "flit/transport/dpdk/frame.h"
#include "flit/transport/dpdk/kernel/interface.h"

namespace flit::internal {

// The kernel detaches the program when the process ends, however it does.
class XdpFilter {
 public:
  struct Withdraw {
    int ports;
    void operator()(const uint16_t* port) const;
  };
  // While it lasts, the datagrams for one UDP port are Flit's.
  using Admission = std::unique_ptr<const uint16_t, Withdraw>;

  // Says why Flit cannot use AF_XDP on the interface, if it cannot.
  static absl::Status CheckInterface(const KernelInterface& interface);
  // Call once DPDK's driver has attached the program of MakeXdpStub, which this replaces.
  static absl::StatusOr<XdpFilter> Attach(const KernelInterface& interface, Ipv4Address address);

  // `port` is in network order. Returns an errno value, or 0.
  int Admit(uint16_t port, Admission& admission) const;

 private:
  XdpFilter(UniqueFd ports, UniqueFd link) : ports_(std::move(ports)), link_(std::move(link)) {}

  UniqueFd ports_;
  UniqueFd link_;
};

// The descriptors of this process's AF_XDP sockets.
std::set<int> XdpSockets();

}  // namespace flit::internal
