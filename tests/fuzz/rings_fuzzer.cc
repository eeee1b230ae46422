// A peer changes its rings, and the packets in them, as the fuzzer says. The server must go on
// serving another peer, show it none of that one's bytes, and forget it when it has gone.
#include <algorithm>
#include <optional>
#include <string_view>

#include "flit/tests/fuzz/input.h"
#include "flit/tests/transport/shm/rogue.h"

namespace flit::testing {
namespace {

constexpr std::string_view kPrivate = "another peer's private bytes";

Endpoint OpenServer() {
  // This runs in real time, so a stalled machine must not fail a call. libFuzzer finds a hang.
  Endpoint server = Endpoint::Create({.listen = "127.0.0.1:0",
                                      .default_timeout = kForever,
                                      .peer_timeout = std::chrono::hours(24),
                                      .session_lease = std::chrono::hours(24),
                                      .log = [](LogLevel, std::string_view) {}})
                        .value();
  server.Handle(1, [](Request request) {
    SharedBuf body = request.ShareBody();
    std::move(request).Reply(std::move(body));
  });
  return server;
}

void Misbehave(Rogue& rogue, FuzzInput& input) {
  namespace shm = internal::shm;
  const std::span<std::byte> memory = rogue.memory();
  Rogue::Bytes packet = rogue.Call(1, input.Number() % 60'000);
  const uint8_t deed = input.Take() % 5;
  if (deed == 1) packet[input.Number() % packet.size()] = std::byte{input.Take()};
  rogue.Send(packet);
  if (deed < 2) return;
  // Most of what matters is among the signals, or at the start of a record.
  const size_t at = deed == 2 ? input.Take() % 6 * sizeof(shm::RingSignals) / 3
                              : shm::Segment::kSignalBytes + size_t{input.Number()} * shm::kLine +
                                    (deed == 3 ? shm::kSizeAt : input.Take() % shm::kLine);
  std::ranges::copy(input.Bytes(8), &memory[at % (memory.size() - 8)]);
}

void Fuzz(FuzzInput input) {
  static Endpoint& server = *new Endpoint(OpenServer());
  static Session& honest = *new Session(server.Connect(server.address()));
  static const internal::NearOffer offer = Rogue::OfferOf(server);
  const auto serves_another = [] {
    const absl::StatusOr<MsgBuf> reply = honest.CallBlocking(1, honest.Copy(kPrivate));
    return reply.ok() && reply->text() == kPrivate;
  };
  Require(serves_another(), "the server serves");
  const uint64_t peers = server.stats().shared_memory_peers;
  {
    Rogue rogue(server, offer);
    while (!input.empty()) {
      Misbehave(rogue, input);
      if (input.Take() % 2 == 0) Require(serves_another(), "another peer is unharmed");
    }
    const std::string_view seen(reinterpret_cast<const char*>(rogue.memory().data()),
                                rogue.memory().size());
    Require(seen.find(kPrivate) == std::string_view::npos, "no other peer's bytes are shown");
  }
  while (server.stats().shared_memory_peers != peers || server.stats().server_sessions != 1)
    server.RunOnce(std::chrono::milliseconds(1));
}

}  // namespace
}  // namespace flit::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  flit::testing::Fuzz({data, size});
  return 0;
}
