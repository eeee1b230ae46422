// The first two ports of the strict driver, and what Flit should make of each model.

#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/transport/dpdk_pair.h"
#include "tests/transport/strict/nic.h"

namespace flit::testing {
namespace strict {
namespace {

// The kernel's view of each NIC: its driver, its interrupts, and for mlx5 its interface.
bool DescribeToKernel() {
  std::string script = "mount -t tmpfs none /sys/bus;";
  for (const Nic& nic : TheNics()) {
    absl::StrAppend(&script, "mkdir -p /sys/bus/pci/devices/", nic.name(), "/msi_irqs; cd ",
                    "/sys/bus/pci/devices/", nic.name(), "; (cd msi_irqs; touch 0 1 2 3 4); ln -s ",
                    TheModel().is_bifurcated ? "mlx5_core" : "vfio-pci", " driver;");
    if (nic.id() % 2 == 0) {
      absl::StrAppend(&script, "ip link add ", nic.interface(), " type veth peer name ",
                      TheNics()[nic.id() + 1].interface(), ";");
    }
    absl::StrAppend(&script, "ip link set ", nic.interface(), " address 02:00:00:00:00:0",
                    1 + nic.id(), " up;");
  }
  return EnterNamespace() && unshare(CLONE_NEWNS) == 0 && Shell(script);
}

bool SetLink(bool up) {
  const std::lock_guard lock(TheLock());
  TheNics()[0].has_link = TheNics()[1].has_link = up;
  return true;
}

}  // namespace

const Model& TheModel() {
  static const Model& model = []() -> const Model& {
    const char* const name = std::getenv("FLIT_TEST_DRIVER");
    const Model* const found = std::ranges::find(kModels, name ? name : "", &Model::name);
    Require(found != std::end(kModels), "FLIT_TEST_DRIVER names one of its models");
    return *found;
  }();
  return model;
}

}  // namespace strict

DpdkPair ChoosePair() {
  const std::string name(strict::TheModel().name);
  const bool steers = name == "ice" || name == "mlx5";
  return {
      .driver = name,
      .eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m768", "--no-shconf"},
      .prefix = name == "gve" ? "/32" : "/24",
      .gateway = name == "gve" ? "10.77.0.254" : "",
      .mtu = name == "gve" ? 1460U : (name == "ena" ? 9000U : 1500U),
      .asks_for_mtu = name == "ena",
      .queues = 3,
      .zero_copy = name == "mlx5" || name == "bnxt" || name == "ena",
      .interrupts = name == "ice" || name == "mlx5" || name == "ena",
      .steers = steers,
      .spreads = !steers,
      .before_start = strict::DescribeToKernel,
      .set_link = strict::SetLink,
  };
}

}  // namespace flit::testing
