// Linking this file lets FLIT_ERPC_TRANSPORT be verbs.

#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/settings.h"
#include "flit/transport/verbs/verbs.h"

namespace erpc::internal {
namespace {

uint8_t DevicePort(uint8_t phy_port) {
  const std::string text = ListSetting("FLIT_ERPC_VERBS_PORT", phy_port);
  uint32_t port = 0;
  if (!text.empty() && (!absl::SimpleAtoi(text, &port) || port == 0 || port > UINT8_MAX)) {
    Throw("FLIT_ERPC_VERBS_PORT must be a number from 1 to 255, not '" + text + "'");
  }
  return port;
}

void StartVerbs(uint8_t phy_port, flit::EndpointOptions& endpoint) {
  static std::set<std::string> started;
  flit::VerbsOptions options = {.device = ListSetting("FLIT_ERPC_VERBS_DEVICE", phy_port),
                                .port = DevicePort(phy_port),
                                .gid = ListSetting("FLIT_ERPC_VERBS_GID", phy_port)};
  options.name = absl::StrCat("erpc-verbs-", options.device, "-", options.port, "-", options.gid);
  endpoint.transport = options.name;
  if (started.contains(options.name)) return;
  ThrowIfError(flit::RegisterVerbs(options), "cannot start verbs as FLIT_ERPC_VERBS_* describe it");
  started.insert(options.name);
}

[[maybe_unused]] const bool kAdded = AddDeviceStarter("verbs", StartVerbs);

}  // namespace
}  // namespace erpc::internal
