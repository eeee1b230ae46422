// What the FLIT_ERPC_ environment variables choose. A bad value throws, and names its variable.
#pragma once

#include <cstdint>
#include <string>

#include "flit/rpc/options.h"

namespace erpc::internal {

// Each gives `fallback` if the variable is unset or empty.
std::string TextSetting(const char* variable, const std::string& fallback = "");
double NumberSetting(const char* variable, double fallback, double least, double most);

// How many comma-separated entries the variable has.
size_t ListSettingSize(const char* variable);
// The entry for `phy_port`. A single entry serves every port.
std::string ListSetting(const char* variable, uint8_t phy_port);

// The keys of FLIT_ERPC_KEY_FILE, if that is set.
flit::KeyChoice KeySetting();

struct Settings {
  // Also starts the device for `phy_port`, unless it is running already.
  static Settings Load(const std::string& listen_host, uint8_t phy_port);

  // Rpcs can call each other if they agree on this: "udp", which includes shared memory, "dpdk" or
  // "verbs".
  std::string transport;
  double link_bytes_per_s = 0;
  // Whether a request to a server that has gone stays pending, as in eRPC, or fails.
  bool waits_for_lost_peers = true;
  // Whether callbacks may run on a CallbackStack. If not, each waits for the end of its poll.
  bool has_callback_stack = true;
  flit::Duration management_timeout = {};
  flit::EndpointOptions endpoint;
};

// Starts the device for a port, and makes `options` use it. It may be asked twice.
using DeviceStarter = void (*)(uint8_t phy_port, flit::EndpointOptions& options);

// Each device's library calls this before main(), so that only programs that link it need it.
bool AddDeviceStarter(const char* transport, DeviceStarter starter);

// The library for keys does the same, so that only programs that link it need OpenSSL.
using KeyLoader = flit::KeyChoice (*)(const std::string& path);
bool SetKeyLoader(KeyLoader loader);

}  // namespace erpc::internal
