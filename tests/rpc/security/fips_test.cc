// OpenSSL can be configured to refuse the algorithms that keys need.
#include <openssl/evp.h>

#include "tests/rpc/security/keyed_pair.h"

namespace flit::testing {
namespace {

using absl::StatusCode;
using ::testing::HasSubstr;

class FipsMode {
 public:
  FipsMode() { EXPECT_EQ(EVP_default_properties_enable_fips(nullptr, 1), 1); }
  ~FipsMode() { EVP_default_properties_enable_fips(nullptr, 0); }
};

TEST(Fips, NoKeyCanBeAddedAndTheErrorSaysWhy) {
  const Keyring keyring = KeysNumbered({1});
  const FipsMode fips;
  const auto refused = MayHaveRunWith(StatusCode::kFailedPrecondition, "FIPS mode");
  EXPECT_THAT(keyring.Add("k", std::array<std::byte, Keyring::kKeyBytes>{}), refused);
  EXPECT_THAT(Keyring::Load("any").status(), refused);
}

TEST_F(Keyed, FipsModeThatBeginsLaterFailsHandshakesAndEndsNoProcess) {
  std::string logged;
  StartServer({.keys = server_keys_, .log = [&](LogLevel level, std::string_view line) {
                 if (level == LogLevel::kError) logged = line;
               }});
  Session second = AddClient({.keys = client_keys_}).Connect("server:1");
  std::optional<FipsMode> fips;
  Capture([&](const sim::Datagram& datagram) {
    if (!fips && TypeOf(datagram.bytes) == PacketType::kHello &&
        Carries(datagram, wire::FrameType::kKeyOffer))
      fips.emplace();
    return true;
  });
  SIM_AWAIT(!logged.empty());
  network_.SetFilter(nullptr);
  EXPECT_THAT(logged, HasSubstr("FIPS mode"));
  EXPECT_THAT(CallWith(client_keys_), DidNotRun(StatusCode::kFailedPrecondition, "FIPS mode"));
  fips.reset();
  EXPECT_EQ(CallWith(client_keys_), absl::OkStatus());
  server_.reset();
}

}  // namespace
}  // namespace flit::testing
