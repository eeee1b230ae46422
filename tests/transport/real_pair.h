// A fixture with a client and a server on real sockets, in a network namespace of the test's own.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/support.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {

// Its endpoints have the socket buffers that a stock kernel allows a process without privileges.
class RealPair : public ::testing::Test {
 protected:
  void SetUp() override {
    static const bool isolated = EnterNamespace();
    if (!isolated) GTEST_SKIP() << "cannot create a network namespace";
    ASSERT_TRUE(Shell("ip link set lo mtu 1500"));
  }

  Endpoint Open(const std::string& listen, EndpointOptions options = {}) {
    options.transport = {internal::UdpFactory({.socket_buffer_bytes = 212'992})};
    options.listen = listen;
    options.log = [this](LogLevel, std::string_view line) { log_.emplace_back(line); };
    Endpoint endpoint = Must(Endpoint::Create(options));
    endpoint.Handle(kEcho, Echo);
    return endpoint;
  }

  // Polls both endpoints until an echo has ended.
  absl::Status EchoOn(Session& session, size_t size, Duration timeout = std::chrono::minutes(1)) {
    const Outcome call = Start(session, kEcho, Pattern(*client_, size, size), {.timeout = timeout});
    while (!call.done()) {
      client_->Poll();
      if (server_) server_->Poll();
    }
    if (call.status().ok()) {
      EXPECT_TRUE(call.reply().size() == size && HasPattern(call.reply(), size));
    }
    return call.status();
  }

  std::vector<std::string> log_;
  std::optional<Endpoint> server_;
  std::optional<Endpoint> client_;
};

}  // namespace flit::testing
