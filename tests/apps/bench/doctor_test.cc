// The doctor's advice for machines that cannot be had here, such as those with InfiniBand.
#include <gmock/gmock.h>

#include "flit/apps/bench/doctor/output.h"

namespace flit::bench::doctor {
namespace {

namespace verbs = internal::verbs;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class DoctorTest : public ::testing::Test {
 protected:
  std::vector<std::string> Fixes() const {
    std::vector<std::string> fixes;
    for (const Diagnosis& each : Diagnose(machine_)) {
      for (const Problem& problem : each.problems) fixes.push_back(problem.fix);
    }
    return fixes;
  }

  verbs::PortInfo& port() { return machine_.rdma_devices[0].ports[0]; }

  Machine machine_ = {
      .rmem_max = 8 << 20,
      .wmem_max = 16 << 20,
      .nics = {{.address = "0000:3b:00.0", .driver = "mlx5_core"}},
      .hugepages = {{2 << 20, 512, 512}},
      .rdma_devices = {{.name = "mlx5_0",
                        .ports = {{.number = 1,
                                   .state = verbs::PortState::kActive,
                                   .link_layer = verbs::LinkLayer::kEthernet,
                                   .active_mtu = 4096,
                                   .gids = {{3, verbs::GidType::kRoceV2,
                                             verbs::Gid::FromIpv4({10, 0, 0, 1}), "eth2"}}}}}}};
};

TEST_F(DoctorTest, HealthyMachineHasNoProblems) {
  EXPECT_THAT(Fixes(), IsEmpty());
  const std::string text = ToText(machine_, Diagnose(machine_));
  EXPECT_THAT(text, HasSubstr("usable: mlx5_0 port 1, GID 3 (10.0.0.1)"));
  EXPECT_THAT(text, HasSubstr("usable: 0000:3b:00.0"));
}

TEST_F(DoctorTest, LimitsMatterOnlyToUsersWhoCannotExceedThem) {
  machine_.rmem_max = 212'992;
  machine_.memlock_bytes = 64 << 10;
  EXPECT_THAT(Fixes(),
              ElementsAre("sudo sysctl -w net.core.rmem_max=8388608 net.core.wmem_max=16777216",
                          HasSubstr("--memlock=unlimited"), HasSubstr("--memlock=unlimited")));
  machine_.may_exceed_memlock = machine_.may_exceed_socket_limits = true;
  EXPECT_THAT(Fixes(), IsEmpty());
}

TEST_F(DoctorTest, HugepagesAreCountedInTheKernelsDefaultSize) {
  machine_.hugepages = {{2 << 20, 7, 0}, {512 << 20, 1, 0}};
  machine_.default_hugepage_bytes = 512 << 20;
  EXPECT_THAT(Fixes(), ElementsAre("sudo sysctl -w vm.nr_hugepages=3"));
}

TEST_F(DoctorTest, HugepagesAreAddedToThoseInUse) {
  machine_.hugepages = {{2 << 20, 1000, 3}};
  EXPECT_THAT(Fixes(), ElementsAre("sudo sysctl -w vm.nr_hugepages=1512"));
  EXPECT_THAT(Diagnose(machine_)[1].detail, HasSubstr("virtual devices only"));
}

TEST_F(DoctorTest, NeverOffersToUnbindANicThatIsInUse) {
  machine_.nics = {{"0000:01:00.0", "ice", "eth0", /*interface_up=*/true, /*has_iommu=*/true}};
  EXPECT_THAT(Fixes(), ElementsAre(EndsWith("--dpdk-interface eth0")));
  machine_.nics.emplace_back();
  for (const PciNic& nic :
       {PciNic{"0000:01:00.1", "ice", /*interface=*/""}, PciNic{"0000:01:00.1", "mana", "eth1"},
        PciNic{.driver = "ice", .interface = "eth1", .has_virtual_functions = true}}) {
    machine_.nics[1] = nic;
    EXPECT_THAT(Fixes(), ElementsAre(EndsWith("--dpdk-interface eth0")));
  }
  machine_.nics[1] = {"0000:01:00.1", "ena", "eth1"};
  EXPECT_THAT(Fixes(), ElementsAre(EndsWith("noiommu_mode && sudo dpdk-devbind.py "
                                            "--bind=vfio-pci 0000:01:00.1")));
  machine_.nics[1] = {
      .address = "0000:01:00.1", .driver = "vfio-pci", .device_file = "/dev/vfio/7"};
  EXPECT_THAT(Fixes(), ElementsAre("sudo chown \"$USER\" /dev/vfio/7"));
}

TEST_F(DoctorTest, NeverOffersToChangeAnMtu) {
  port().active_mtu = 1024;
  EXPECT_THAT(Fixes(), ElementsAre("ip -details link show dev eth2"));
}

TEST_F(DoctorTest, PermissionsAreBlamedOnlyWhereTheyAreTheCause) {
  machine_.rdma_devices = {{.name = "efa_0", .problem = absl::UnimplementedError("no use")}};
  EXPECT_THAT(Fixes(), ElementsAre(EndsWith("--transport udp")));
  machine_.rdma_devices[0].problem = absl::PermissionDeniedError("cannot open it");
  EXPECT_THAT(Fixes(), ElementsAre(HasSubstr("chmod")));
}

TEST_F(DoctorTest, InfiniBandPortWantsASubnetManager) {
  port() = {.number = 1, .state = verbs::PortState::kInitializing};
  EXPECT_THAT(Fixes(), ElementsAre(HasSubstr("opensm")));
  EXPECT_FALSE(Diagnose(machine_)[2].usable);
}

TEST_F(DoctorTest, DeviceWithoutAProviderIsToldApartFromNoDevice) {
  machine_.rdma_devices.clear();
  EXPECT_THAT(Fixes(), ElementsAre(HasSubstr("tools/vm")));
  machine_.kernel_has_soft_roce = true;
  EXPECT_THAT(Fixes(), ElementsAre(HasSubstr("rdma link add")));
  machine_.kernel_rdma_devices = {{"mlx5_0"}};
  EXPECT_THAT(Fixes(), ElementsAre(HasSubstr("ibverbs-providers")));
}

TEST_F(DoctorTest, AnInterfacesNameStaysText) {
  port().state = verbs::PortState::kDown;
  port().gids[0].interface = "a';$(id)\x1b\xff";
  EXPECT_THAT(Fixes(), ElementsAre("sudo ip link set dev 'a'\\'';$(id)\x1b\xff' up"));
  EXPECT_EQ(ToText(machine_, Diagnose(machine_)).find('\x1b'), std::string::npos);
  EXPECT_THAT(ToJson(machine_, Diagnose(machine_)), HasSubstr("$(id)\\u001b\uFFFD"));
}

}  // namespace
}  // namespace flit::bench::doctor
