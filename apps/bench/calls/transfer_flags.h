// The flags that choose how large payloads travel: by rendezvous or not, and over which rails.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/rpc/options.h"

namespace flit::bench {

inline constexpr size_t kMostRails = 8;

class TransferFlags {
 public:
  void AddTo(apps::Command& command);

  absl::Status Check(const apps::TransportFlags& transport) const;
  // Opens the rails' devices, so call it once, after `transport` is prepared.
  absl::Status ApplyTo(EndpointOptions& options, const apps::TransportFlags& transport) const;

  // The flags that give a child process the same rendezvous.
  std::vector<std::string> ForChild() const;
  bool has_rails() const { return !rails_.empty(); }

 private:
  struct Rail {
    std::string address;
    std::string device;
  };

  absl::Status AddRail(std::string_view text);

  bool ud_only_ = false;
  uint64_t rendezvous_ = RdmaOptions().rendezvous_bytes;
  uint64_t chunk_ = RdmaOptions().chunk_bytes;
  uint64_t connections_ = RdmaOptions().max_connections;
  std::vector<Rail> rails_;
};

}  // namespace flit::bench
