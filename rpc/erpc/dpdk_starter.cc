// Linking this file lets FLIT_ERPC_TRANSPORT be dpdk.

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/settings.h"
#include "flit/transport/dpdk/dpdk.h"

namespace erpc::internal {
namespace {

constexpr char kAddress[] = "FLIT_ERPC_DPDK_ADDRESS";

void StartDpdk(uint8_t phy_port, flit::EndpointOptions& endpoint) {
  static std::set<std::string> started;
  const bool one_port = ListSettingSize(kAddress) == 1;
  flit::DpdkOptions options = {
      .eal_args = absl::StrSplit(TextSetting("FLIT_ERPC_DPDK_EAL"), absl::ByAnyChar(" \t\n"),
                                 absl::SkipEmpty()),
      .port = ListSetting("FLIT_ERPC_DPDK_PORT", phy_port),
      .address = ListSetting(kAddress, phy_port),
      .gateway = ListSetting("FLIT_ERPC_DPDK_GATEWAY", phy_port),
      .mtu = static_cast<uint32_t>(NumberSetting("FLIT_ERPC_DPDK_MTU", 0, 576, 16'000)),
      .queues = static_cast<uint16_t>(NumberSetting("FLIT_ERPC_DPDK_QUEUES", 1, 1, 1024)),
      .name = absl::StrCat("erpc-dpdk-", one_port ? 0 : phy_port)};
  endpoint.transport = options.name;
  if (started.contains(options.name)) return;
  if (options.address.empty()) {
    Throw(absl::StrCat("DPDK needs the port's address in ", kAddress, ", as in 10.0.0.1/24"));
  }
  if (options.port.empty() && !one_port) options.port = absl::StrCat(phy_port);
  ThrowIfError(flit::RegisterDpdk(options), "cannot start DPDK as FLIT_ERPC_DPDK_* describe it");
  started.insert(options.name);
}

[[maybe_unused]] const bool kAdded = AddDeviceStarter("dpdk", StartDpdk);

}  // namespace
}  // namespace erpc::internal
