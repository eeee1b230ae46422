// The real service, with one region, on a simulated host and disk.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "flit/apps/pm/server/host.h"
#include "flit/tests/pm/sim_disk.h"
#include "flit/tests/sim/open_on.h"

namespace flit::testing {

inline constexpr char kRegion[] = "r";

class SimServer {
 public:
  SimServer(sim::Network& network, Dice& dice, const std::string& name, uint64_t size,
            pm::Durability durability)
      : host(network.AddHost(name).value()),
        disk(size, durability),
        network_(network),
        dice_(dice) {
    options.regions = {{.name = kRegion, .size = size, .create = true}};
  }

  std::string address() const { return host.name() + ":1"; }
  bool running() const { return service != nullptr; }

  absl::Status Start() {
    auto started = std::make_shared<pm::internal::Host>(options);
    if (absl::Status status = started->AddRegion(options.regions[0], {disk.Open()}); !status.ok())
      return status;
    service = std::move(started);
    OpenOn(network_, host, {.listen = address(), .keys = keys}, endpoint_);
    service->Serve(*endpoint_,
                   [this] { return disk.NewBackground(*endpoint_, dice_, slowest_job); });
    return absl::OkStatus();
  }

  // Ends the process, and leaves what the disk has cached.
  void Kill() {
    host.Crash();
    service.reset();
    endpoint_.reset();
  }
  void CutPower() {
    Kill();
    disk.CutPower(dice_);
  }

  const sim::Host host;
  SimDisk disk;
  pm::ServiceOptions options;
  KeyChoice keys;
  Duration slowest_job = std::chrono::microseconds(300);
  std::shared_ptr<pm::internal::Host> service;

 private:
  sim::Network& network_;
  Dice& dice_;
  std::optional<Endpoint> endpoint_;
};

}  // namespace flit::testing
