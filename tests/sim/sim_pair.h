// A fixture with a client and a server on a simulated network.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flit/rpc/wire/packet.h"
#include "flit/tests/rpc/support.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {

namespace wire = internal::wire;

inline constexpr MethodId kHold = 2;   // Keeps the request in `held_`.
inline constexpr MethodId kFetch = 3;  // Replies with as many bytes as its request's text says.

inline std::optional<wire::Packet> Parse(const sim::Datagram& datagram) {
  return wire::Packet::Parse(datagram.bytes);
}

inline bool Is(const sim::Datagram& datagram, wire::PacketType type) {
  return Parse(datagram)->header().type == type;
}

inline bool Carries(const sim::Datagram& datagram, wire::FrameType type) {
  for (const wire::Packet packet = *Parse(datagram); const wire::Frame frame : packet) {
    if (frame.type == type) return true;
  }
  return false;
}

// Runs the network until `condition` holds, for at most a simulated minute.
#define SIM_AWAIT(condition) \
  ASSERT_TRUE(               \
      network_.RunUntil([&] { return static_cast<bool>(condition); }, std::chrono::minutes(1)))

class SimPair : public ::testing::Test {
 protected:
  struct Captured {
    std::string from;
    std::string to;
    std::vector<std::byte> bytes;
  };

  void SetUp() override { Boot(); }

  // Makes both endpoints anew, and connects them.
  void Boot(const EndpointOptions& server = {}, const EndpointOptions& client = {}) {
    session_ = {};
    StartServer(server);
    Open(client_, client_host_, client);
    session_ = client_->Connect("server:1");
    SIM_AWAIT(session_.state() == SessionState::kConnected);
  }

  void StartServer(EndpointOptions options = {}) {
    options.listen = "server:1";
    Open(server_, server_host_, options);
    server_->Handle(kEcho, Echo);
    server_->Handle(kHold, [this](Request request) { held_.push_back(std::move(request)); });
    server_->Handle(kFetch, [this](Request request) {
      MsgBuf reply = Pattern(*server_, std::stoul(std::string(request.text())), 0);
      std::move(request).Reply(std::move(reply));
    });
  }

  // A further client, on a host of its own.
  Endpoint& AddClient(const EndpointOptions& options = {}) {
    const sim::Host host = Must(network_.AddHost("extra" + std::to_string(extras_.size())));
    Open(extras_.emplace_back(), host, options);
    return *extras_.back();
  }

  void Open(std::optional<Endpoint>& endpoint, const sim::Host& host, EndpointOptions options) {
    endpoint.reset();
    options.transport = host.transport();
    if (!options.log) options.log = [](LogLevel, std::string_view) {};
    endpoint = Must(Endpoint::Create(options));
    ASSERT_EQ(network_.Drive(*endpoint), absl::OkStatus());
  }

  Outcome Fetch(Session& session, size_t size, CallOptions options = {}) {
    return Start(session, kFetch, client_->Copy(std::to_string(size)), std::move(options));
  }

  // Loses the next `count` datagrams that carry such a frame.
  void Lose(wire::FrameType type, int count = 1) {
    network_.SetFilter([type, count](const sim::Datagram& datagram) mutable {
      return count == 0 || !Carries(datagram, type) || (--count, false);
    });
  }

  // Records every datagram from now on; `pass` decides whether it travels.
  void Capture(std::function<bool(const sim::Datagram&)> pass = {}) {
    network_.SetFilter([this, pass = std::move(pass)](const sim::Datagram& datagram) {
      captured_.push_back({std::string(datagram.from),
                           std::string(datagram.to),
                           {datagram.bytes.begin(), datagram.bytes.end()}});
      return !pass || pass(datagram);
    });
  }

  void Inject(const Captured& datagram) {
    ASSERT_EQ(network_.Inject({datagram.from, datagram.to, datagram.bytes}), absl::OkStatus());
  }

  void TearDown() override {
    network_.SetFilter(nullptr);
    EXPECT_EQ(network_.stats().payloads_changed_early, 0);
  }

  sim::Network network_ = Must(sim::Network::Create());
  const sim::Host server_host_ = Must(network_.AddHost("server"));
  const sim::Host client_host_ = Must(network_.AddHost("client"));
  std::vector<Captured> captured_;
  std::vector<Request> held_;
  std::optional<Endpoint> server_;
  std::optional<Endpoint> client_;
  std::deque<std::optional<Endpoint>> extras_;
  Session session_;
};

}  // namespace flit::testing
