// How often a session asks for an address whose look-up takes several questions in turn.
#include "flit/tests/rpc/support.h"
#include "flit/transport/forwarding.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

// UDP in virtual time. Each answer takes 20 ms, and leads to another question once it is collected.
struct SlowNames : internal::TransportFactory {
  struct Device : internal::ForwardingTransport {
    using ForwardingTransport::ForwardingTransport;
    absl::StatusOr<std::optional<internal::Route>> Resolve(std::string_view) override {
      ++asked;
      if (now >= questions.back() + 20ms) questions.push_back(now);
      return std::nullopt;
    }
  };
  struct Clock : internal::Environment {
    Instant Now() override { return now; }
  };

  absl::StatusOr<std::unique_ptr<internal::Transport>> Open(std::string_view) override {
    return std::make_unique<Device>(Must(internal::UdpFactory()->Open("127.0.0.1:0")));
  }
  std::unique_ptr<internal::Environment> NewEnvironment() override {
    return std::make_unique<Clock>();
  }

  static inline Instant now = Instant(1h);
  static inline std::vector<Instant> questions = {now};
  static inline int asked = 0;
};

TEST(LookUp, AnswersAreCollectedSoonWithoutAskingAllTheTime) {
  Endpoint endpoint = Must(Endpoint::Create({.transport = {std::make_shared<SlowNames>()}}));
  const Session session = endpoint.Connect("slow.test:1");
  for (const Instant end = SlowNames::now + 1s; SlowNames::now < end; SlowNames::now += 100us) {
    endpoint.Poll();
  }
  EXPECT_LE(SlowNames::questions.at(4) - SlowNames::questions[0], 110ms);
  EXPECT_LE(SlowNames::asked, 50);
}

}  // namespace
}  // namespace flit::testing
