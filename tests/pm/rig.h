// A test fixture with a pm client and servers, in virtual time.
#pragma once

#include <deque>

#include "flit/apps/pm/log.h"
#include "flit/tests/pm/sim_server.h"
#include "flit/tests/rpc/status_is.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {

class PmRig : public ::testing::Test {
 protected:
  using Code = absl::StatusCode;
  static constexpr uint64_t kSize = 64 << 10;

  PmRig() { OpenOn(network_, client_host_, {}, client_); }

  SimServer& AddServer(uint64_t size = kSize,
                       pm::Durability durability = pm::Durability::kFileSync) {
    return servers_.emplace_back(network_, dice_, "server" + std::to_string(servers_.size()), size,
                                 durability);
  }
  SimServer& StartServer(uint64_t size = kSize,
                         pm::Durability durability = pm::Durability::kFileSync) {
    SimServer& server = AddServer(size, durability);
    EXPECT_EQ(server.Start(), absl::OkStatus());
    return server;
  }
  static void Restart(SimServer& server) {
    server.CutPower();
    ASSERT_EQ(server.Start(), absl::OkStatus());
  }

  absl::StatusOr<pm::Region> Open(const pm::OpenOptions& options = {}) {
    return pm::Region::Open(*client_, servers_.front().address(), kRegion, options);
  }

  static absl::Status Put(pm::Region& region, uint64_t offset, std::string_view text) {
    region.Write(offset, apps::AsBytes(text)).IgnoreError();
    return region.Drain();
  }
  static std::string Get(pm::Region& region, uint64_t offset, size_t length) {
    std::string text(length, 0);
    const absl::Status status = region.Read(offset, apps::AsWritableBytes(text));
    return status.ok() ? text : status.ToString();
  }

  void Await(const std::function<bool()>& condition) {
    ASSERT_TRUE(network_.RunUntil(condition, std::chrono::minutes(10)));
  }

  Dice dice_{1};
  sim::Network network_ = Must(sim::Network::Create());
  const sim::Host client_host_ = Must(network_.AddHost("client"));
  std::deque<SimServer> servers_;
  std::optional<Endpoint> client_;
};

}  // namespace flit::testing
