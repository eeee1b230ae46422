// Reads the facts about this machine that `flit-bench doctor` judges.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/transport/dpdk/kernel/pci_nic.h"
#include "flit/transport/verbs/device/survey.h"

namespace flit::bench::doctor {

using internal::PciNic;

struct HugepagePool {
  uint64_t page_bytes = 0;
  uint64_t total = 0;
  uint64_t free = 0;
};

// An RDMA device as the kernel lists it, whether or not libibverbs can drive it.
struct KernelRdmaDevice {
  std::string name;
  std::string interface;
};

// What decides which transports this process can use, and how well.
struct Machine {
  absl::Status udp;         // The result of binding a loopback port.
  std::string why_not_shm;  // Empty if a session within this process has moved to shared memory.
  uint64_t rmem_max = 0;
  uint64_t wmem_max = 0;
  bool may_exceed_socket_limits = false;

  std::vector<PciNic> nics;
  std::vector<HugepagePool> hugepages;
  uint64_t default_hugepage_bytes = 2 << 20;  // The size that vm.nr_hugepages counts.

  std::optional<uint64_t> memlock_bytes;  // Unset: unlimited.
  bool may_exceed_memlock = false;

  absl::Status rdma;  // The result of listing the RDMA devices.
  std::vector<internal::verbs::DeviceInfo> rdma_devices;
  std::vector<KernelRdmaDevice> kernel_rdma_devices;
  bool kernel_has_soft_roce = false;
};

// Changes nothing, and sends only to itself.
Machine InspectMachine();

}  // namespace flit::bench::doctor
