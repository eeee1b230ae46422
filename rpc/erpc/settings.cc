#include "flit/rpc/erpc/settings.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

constinit KeyLoader key_loader = nullptr;

std::map<std::string, DeviceStarter>& Starters() {
  static std::map<std::string, DeviceStarter> starters;
  return starters;
}

void StartDevice(const std::string& transport, uint8_t phy_port, flit::EndpointOptions& options) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto found = Starters().find(transport);
  // With no starter, the program may have registered the transport itself.
  options.transport = transport;
  if (found != Starters().end()) found->second(phy_port, options);
}

std::vector<std::string> Entries(const char* variable) {
  return absl::StrSplit(TextSetting(variable), ',');
}

}  // namespace

std::string TextSetting(const char* variable, const std::string& fallback) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? fallback : value;
}

double NumberSetting(const char* variable, double fallback, double least, double most) {
  const std::string text = TextSetting(variable);
  if (text.empty()) return fallback;
  double value = 0;
  if (absl::SimpleAtod(text, &value) && value >= least && value <= most) return value;
  Throw(
      absl::StrCat(variable, " must be a number from ", least, " to ", most, ", not '", text, "'"));
}

size_t ListSettingSize(const char* variable) { return Entries(variable).size(); }

std::string ListSetting(const char* variable, uint8_t phy_port) {
  const std::vector<std::string> entries = Entries(variable);
  if (entries.size() == 1) return entries.front();
  if (phy_port < entries.size()) return entries[phy_port];
  Throw(absl::StrCat(variable, " has no entry for phy_port ", phy_port));
}

flit::KeyChoice KeySetting() {
  const std::string path = TextSetting("FLIT_ERPC_KEY_FILE");
  if (path.empty()) return {};
  if (key_loader == nullptr) {
    Throw("FLIT_ERPC_KEY_FILE is set, but this program is not linked with //rpc/erpc:security");
  }
  return key_loader(path);
}

bool SetKeyLoader(KeyLoader loader) { return (key_loader = loader) != nullptr; }

Settings Settings::Load(const std::string& listen_host, uint8_t phy_port) {
  const std::string chosen = TextSetting("FLIT_ERPC_TRANSPORT", "auto");
  Settings settings = {
      .transport = chosen == "auto" || chosen == "shm" ? "udp" : chosen,
      .link_bytes_per_s = NumberSetting("FLIT_ERPC_LINK_GBPS", 25, 0.001, 10'000) * 1e9 / 8};
  const std::string& transport = settings.transport;
  if (transport != "udp" && transport != "dpdk" && transport != "verbs") {
    Throw("FLIT_ERPC_TRANSPORT must be auto, udp, shm, dpdk or verbs, not '" + transport + "'");
  }
  flit::EndpointOptions& options = settings.endpoint;
  const std::string on_loss = TextSetting("FLIT_ERPC_ON_PEER_LOSS", "wait");
  if (on_loss != "wait" && on_loss != "fail")
    Throw("FLIT_ERPC_ON_PEER_LOSS must be wait or fail, not '" + on_loss + "'");
  settings.waits_for_lost_peers = on_loss == "wait";
  settings.management_timeout = std::chrono::duration_cast<flit::Duration>(
      std::chrono::duration<double>(NumberSetting("FLIT_ERPC_PEER_TIMEOUT_S", 5, 0.01, 86'400)));
  // A request that will never fail must not be given up because its server is slow.
  options.peer_timeout =
      settings.waits_for_lost_peers ? std::chrono::hours(24) : settings.management_timeout;
  settings.has_callback_stack = NumberSetting("FLIT_ERPC_CALLBACK_STACK", 1, 0, 1) != 0;
  options.keys = KeySetting();
  options.inject_loss = NumberSetting("FLIT_ERPC_DROP", 0, 0, 1);
  // In eRPC a request is never refused, and never times out.
  options.default_timeout = flit::kForever;
  options.session_lease = std::max(options.session_lease, settings.management_timeout);
  flit::Limits& limits = options.limits;
  limits.max_queued_calls = limits.max_active_handlers = UINT32_MAX;
  limits.retained_bytes = limits.retained_bytes_per_session = SIZE_MAX;
  if (transport != "udp") options.spin = flit::kForever;
  // A DPDK port has an address of its own.
  options.listen = transport == "dpdk" ? ":0" : listen_host + ":0";
  StartDevice(chosen, phy_port, options);
  return settings;
}

bool AddDeviceStarter(const char* transport, DeviceStarter starter) {
  return Starters().emplace(transport, starter).second;
}

}  // namespace erpc::internal
