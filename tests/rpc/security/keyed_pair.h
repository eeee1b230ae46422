// A client and a server with keys, and the means to tamper with their packets.
#pragma once

#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {

using wire::PacketType;

inline constexpr MethodId kWhoAmI = 10;

inline PacketType TypeOf(std::span<const std::byte> packet) {
  return wire::Load<wire::Header>(packet.data()).type;
}

class Keyed : public SimPair {
 protected:
  void SetUp() override {
    Capture();
    StartKeyedServer();
    Open(client_, client_host_, {.keys = client_keys_});
    session_ = client_->Connect("server:1");
    ASSERT_EQ(WhoAmI(session_), "k1");
  }

  void StartKeyedServer() {
    StartServer({.keys = server_keys_});
    server_->Handle(kWhoAmI, [](Request request) {
      MsgBuf name = request.Copy(request.peer().key);
      std::move(request).Reply(std::move(name));
    });
  }

  static std::string WhoAmI(Session& session) {
    const absl::StatusOr<MsgBuf> reply = session.CallBlocking(kWhoAmI, {});
    return reply.ok() ? std::string(reply->text()) : reply.status().ToString();
  }

  absl::Status CallWith(const KeyChoice& keys, CallOptions options = {}) {
    return AddClient({.keys = keys})
        .Connect("server:1")
        .CallBlocking(kEcho, {}, std::move(options))
        .status();
  }

  Captured Latest(PacketType type) const {
    return *std::find_if(captured_.rbegin(), captured_.rend(),
                         [&](auto& each) { return TypeOf(each.bytes) == type; });
  }

  // Runs `action`, and keeps back the first packet of a type, and all after it.
  Captured Intercept(PacketType type, const std::function<void()>& action) {
    captured_.clear();
    bool seen = false;
    Capture(
        [&](const sim::Datagram& datagram) { return !(seen |= TypeOf(datagram.bytes) == type); });
    action();
    EXPECT_TRUE(network_.RunUntil([&] { return seen; }, std::chrono::seconds(1)));
    network_.SetFilter([](const sim::Datagram&) { return false; });
    return Latest(type);
  }

  // Injects the packet with each bit flipped, cut to each shorter length, and with a byte too many.
  void InjectEveryCorruption(const Captured& genuine) {
    const auto inject = [&](const auto& change) {
      Captured forged = genuine;
      change(forged.bytes);
      Inject(forged);
      network_.RunFor(Duration(200));
    };
    for (size_t bit = 0; bit < 8 * genuine.bytes.size(); ++bit) {
      inject([&](auto& bytes) { bytes[bit / 8] ^= std::byte(1 << bit % 8); });
    }
    for (size_t size = 1; size <= genuine.bytes.size() + 1; ++size) {
      if (size != genuine.bytes.size()) inject([&](auto& bytes) { bytes.resize(size); });
    }
  }

  template <typename Header>
  static std::vector<std::byte> BytesOf(const Header& header) {
    const auto bytes = std::as_bytes(std::span(&header, 1));
    return {bytes.begin(), bytes.end()};
  }

  const Keyring server_keys_ = KeysNumbered({1});
  const Keyring client_keys_ = KeysNumbered({1});
};

}  // namespace flit::testing
