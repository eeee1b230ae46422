// Makes 32-byte echo calls for callgrind to count: small-calls udp|memif WINDOW SESSIONS CALLS.
// Both ends share one thread and a virtual clock, so the count does not depend on the machine's
// speed, and no poll is spent waiting.

#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/tests/transport/memif_pair.h"
#include "flit/transport/forwarding.h"
#include "flit/transport/registry.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr MethodId kEcho = 1;
constexpr std::array<std::byte, 32> kPayload = {};
constexpr uint64_t kWarmUpCalls = 16'384;
constexpr size_t kConnectsAtOnce = 16;
// About a real pace, so that timers and congestion control run as often as they would.
constexpr Duration kTimePerRound = 1us;
constexpr Duration kTimePerCall = 150ns;

Instant virtual_now = Instant(1h);

struct VirtualTime final : internal::Environment {
  Instant Now() override { return virtual_now; }
};

class Factory final : public internal::TransportFactory {
 public:
  explicit Factory(const std::string& name)
      : real_(name == "udp" ? internal::UdpFactory() : internal::FindTransport(name).value()) {}

  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view address) override {
    return std::make_unique<internal::ForwardingTransport>(real_->Open(address).value());
  }
  std::unique_ptr<internal::Environment> NewEnvironment() override {
    return std::make_unique<VirtualTime>();
  }

 private:
  std::shared_ptr<internal::TransportFactory> real_;
};

Endpoint Open(const std::string& transport, const std::string& listen) {
  return Endpoint::Create({.transport = {std::make_shared<Factory>(transport)}, .listen = listen})
      .value();
}

class Calls {
 public:
  Calls(bool memif, uint64_t window, uint64_t sessions)
      : window_(window),
        server_(memif ? Open("memif-a", "10.77.0.1:0") : Open("udp", "127.0.0.1:0")),
        client_(Open(memif ? "memif-b" : "udp", "")) {
    server_.Handle(kEcho, [](Request request) {
      MsgBuf reply = request.Copy(request.body());
      std::move(request).Reply(std::move(reply));
    });
    while (peers_.size() < sessions) {
      do {
        peers_.push_back({client_.Connect(server_.address())});
      } while (peers_.size() < sessions && peers_.size() % kConnectsAtOnce != 1);
      // memif's link comes up in real time.
      while (peers_.back().session.state() != SessionState::kConnected) {
        std::this_thread::sleep_for(100us);
        client_.Poll();
        server_.Poll();
        virtual_now += kTimePerRound * (peers_.size() == 1 ? 100 : 1);
      }
    }
    for (size_t i = 0; i < sessions; ++i) peers_[i].next = &peers_[(i + window) % sessions];
  }

  // Returns how many were echoed.
  uint64_t Make(uint64_t calls) {
    unstarted_ = calls;
    echoed_ = finished_ = 0;
    for (uint64_t i = 0; i < window_; ++i) Start(peers_[i % peers_.size()]);
    for (client_.Poll(); finished_ < calls;) {
      const uint64_t before = finished_;
      server_.Poll();
      client_.Poll();
      virtual_now += kTimePerRound + (finished_ - before) * kTimePerCall;
    }
    return echoed_;
  }

  // Lets each new session settle for the first time, which would otherwise fall into some counts
  // and not into others.
  void Rest() {
    for (const Instant end = virtual_now + 100ms; virtual_now < end; virtual_now += 20us) {
      client_.Poll();
      server_.Poll();
    }
  }

 private:
  // The sessions take turns.
  struct Peer {
    Session session;
    Peer* next = nullptr;
  };

  void Start(Peer& peer) {
    if (unstarted_ == 0) return;
    --unstarted_;
    peer.session.Call(kEcho, client_.Copy(kPayload), [this, &peer](absl::StatusOr<MsgBuf>&& reply) {
      ++finished_;
      if (reply.ok() && reply->size() == kPayload.size()) ++echoed_;
      Start(*peer.next);
    });
  }

  const uint64_t window_;
  uint64_t unstarted_ = 0;
  uint64_t finished_ = 0;
  uint64_t echoed_ = 0;
  Endpoint server_;
  Endpoint client_;
  std::vector<Peer> peers_;
};

// Callgrind collects only inside this function, which it finds by name.
[[gnu::noinline]] uint64_t CountedCalls(Calls& calls, uint64_t count) {
  const volatile uint64_t echoed = calls.Make(count);
  return echoed;
}

bool Run(const std::vector<std::string>& words) {
  const bool memif = words.at(0) == "memif";
  if (memif && !RegisterMemifPair().ok()) return false;
  Calls calls(memif, std::stoul(words.at(1)), std::stoul(words.at(2)));
  const uint64_t count = std::stoul(words.at(3));
  if (calls.Make(kWarmUpCalls) != kWarmUpCalls) return false;
  calls.Rest();
  return calls.Make(kWarmUpCalls) == kWarmUpCalls && CountedCalls(calls, count) == count;
}

}  // namespace
}  // namespace flit::testing

int main(int argc, char** argv) {
  if (flit::testing::Run({argv + 1, argv + argc})) return 0;
  std::fputs("not every call was echoed\n", stderr);
  return 1;
}
