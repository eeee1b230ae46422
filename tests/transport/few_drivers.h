// DPDK loads every driver that is installed, which is slow on an emulated processor. In a guest of
// tools/vm, this hides those that no test uses.
#pragma once

#include <rte_config.h>

#include <cstdlib>

#include "flit/tests/process/namespaces.h"

namespace flit::testing {

inline bool HideOtherDrivers() {
  return std::getenv("FLIT_VM_GUEST") != nullptr &&
         Shell("few=$(mktemp -d); chmod 755 $few; cd " RTE_EAL_PMD_PATH
               "; cp -a librte_bus_pci.* librte_bus_vdev.* librte_mempool_ring.* "
               "librte_net_af_xdp.* librte_net_e1000.* librte_net_tap.* librte_net_virtio.* $few; "
               "mount --bind $few .");
}

}  // namespace flit::testing
