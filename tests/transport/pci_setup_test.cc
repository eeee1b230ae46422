// What goes wrong in setting up a NIC, in a guest whose two virtio NICs start with no driver.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "flit/tests/process/namespaces.h"
#include "flit/tests/transport/few_drivers.h"
#include "flit/transport/dpdk/dpdk.h"

namespace flit::testing {
namespace {

using ::testing::ExitedWithCode;

constexpr uid_t kNobody = 65534;

// A process starts DPDK once, so each attempt has a process of its own.
[[noreturn]] void StartWith(std::vector<std::string> eal_args) {
  eal_args.insert(eal_args.end(), {"--no-telemetry", "--in-memory"});
  std::cerr << RegisterDpdk({.eal_args = eal_args, .address = "10.77.0.1/24"});
  _exit(0);
}

[[noreturn]] void Start(const std::string& device, uid_t user = 0, rlim_t memlock = RLIM_INFINITY) {
  const rlimit limit = {memlock, memlock};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || setgid(user) != 0 || setuid(user) != 0) _exit(1);
  StartWith({"-a", device});
}

// A child of this process is the primary.
[[noreturn]] void StartAsSecondary() {
  std::vector<std::string> eal_args = {"--no-pci", "--no-telemetry", "--file-prefix=shared"};
  int ready[2];
  if (pipe(ready) != 0) _exit(1);
  const pid_t primary = fork();
  if (primary != 0) {
    char byte = 0;
    if (read(ready[0], &byte, 1) != 1) _exit(1);
    eal_args.emplace_back("--proc-type=secondary");
  }
  const absl::Status status = RegisterDpdk({.eal_args = eal_args, .address = "10.77.0.1/24"});
  if (primary == 0 && write(ready[1], "", 1) == 1) pause();
  std::cerr << status;
  _exit(kill(primary, SIGKILL));
}

void Bind(const std::string& driver) {
  ASSERT_TRUE(Shell("cd /sys/bus/pci; nic=0000:00:10.0; modprobe " + driver +
                    "; [ ! -e devices/$nic/driver ] || echo $nic >devices/$nic/driver/unbind;"
                    "echo " +
                    driver + " >devices/$nic/driver_override; echo $nic >drivers_probe"));
}

// Each fault is mended as its message says, which uncovers the next.
TEST(PciSetupDeathTest, EachFaultIsNamedWithItsCure) {
  ASSERT_TRUE(HideOtherDrivers());
  ASSERT_TRUE(Shell("echo 0 >/proc/sys/vm/nr_hugepages"));
  EXPECT_EXIT(Start("00:10.0"), ExitedWithCode(0),
              "0 hugepages are free; run: sudo sysctl -w vm.nr_hugepages=256");
  ASSERT_TRUE(Shell("echo 256 >/proc/sys/vm/nr_hugepages"));

  EXPECT_EXIT(Start("00:1d.0"), ExitedWithCode(0), "there is no PCI device 0000:00:1d.0");
  EXPECT_EXIT(Start("00:10.0"), ExitedWithCode(0), "0000:00:10.0 is bound to no driver; run: ");
  Bind("virtio-pci");
  EXPECT_EXIT(Start("00:10.0"), ExitedWithCode(0),
              "bound to the kernel's virtio-pci; run: sudo modprobe vfio-pci && sudo "
              "dpdk-devbind.py --bind=vfio-pci 0000:00:10.0$");
  Bind("vfio-pci");

  // As udev leaves it.
  ASSERT_TRUE(Shell("chmod 666 /dev/vfio/vfio"));
  EXPECT_EXIT(Start("00:10.0", kNobody), ExitedWithCode(0),
              "run: sudo chown .USER /dev/vfio/[0-9]+$");
  ASSERT_TRUE(Shell("chown 65534 /dev/vfio/[0-9]*"));
  EXPECT_EXIT(Start("00:10.0", kNobody, 64 << 10), ExitedWithCode(0),
              "the memlock limit is 64 KiB; run: sudo prlimit");
  EXPECT_EXIT(Start("00:10.0", kNobody), ExitedWithCode(0), "^OK$");

  const auto group = std::filesystem::read_symlink("/sys/bus/pci/devices/0000:00:10.0/iommu_group");
  const int held = open(("/dev/vfio" / group.filename()).c_str(), O_RDWR);
  ASSERT_GE(held, 0);
  EXPECT_EXIT(Start("00:10.0"), ExitedWithCode(0), "another process may be using 0000:00:10.0; ");
  close(held);
  EXPECT_EXIT(StartWith({"--no-pci", "-a", "00:10.0"}), ExitedWithCode(0),
              "remove the EAL argument --no-pci$");

  EXPECT_EXIT(StartAsSecondary(), ExitedWithCode(0), "this is a secondary process");

  // The host is now in order, so only DPDK can tell what is wrong.
  EXPECT_EXIT(Start("00:10.0,speed=7"), ExitedWithCode(0),
              "found no device; .*Failed to parse speed");
  ASSERT_TRUE(Shell("rm " RTE_EAL_PMD_PATH "/librte_net_virtio.*"));
  EXPECT_EXIT(Start("00:10.0"), ExitedWithCode(0), "no installed network driver takes 00:10.0; ");
}

}  // namespace
}  // namespace flit::testing
