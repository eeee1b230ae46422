// Tests that a peer's bad strings do not fill the log, and that good ones are never refused.

#include <random>
#include <string>

#include "tests/rpc/protobuf/loopback.h"
#include "tests/rpc/protobuf/store.flit.h"

namespace flit::testing {
namespace {

using shop::v1::Catalogue;
using ::testing::HasSubstr;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

constexpr char kBadTitle[] = "\x0A\x01\xFF";

class BadText : public ::testing::Test {
 protected:
  BadText() {
    EXPECT_EQ(service_.Register(loop_.endpoint), absl::OkStatus());
    EXPECT_THAT(Send(kBadTitle).ToString(), HasSubstr("'shop.v1.Catalogue.title'"));
  }

  // The service has no handler, so a request that is parsed gives UNIMPLEMENTED.
  absl::Status Send(const std::string& bytes, const char* method = "shop.v1.Kinds.List") {
    CaptureStderr();
    const absl::Status status =
        loop_.session.CallBlocking(MethodIdOf(method), loop_.session.Copy(bytes)).status();
    logged_ = GetCapturedStderr();
    return status;
  }

  shop::v1::Kinds::Service service_;
  Loopback loop_;
  std::string logged_;
};

TEST_F(BadText, IsNotLoggedAgainHoweverDeepItLies) {
  std::string bytes = kBadTitle;
  for (int depth = 0; depth <= 100; ++depth) {
    EXPECT_THAT(Send(bytes).ToString(), HasSubstr("'shop.v1.Catalogue.title'")) << depth;
    ASSERT_EQ(logged_, "") << depth;
    Catalogue outer;
    outer.set_cover(bytes);
    bytes = outer.SerializeAsString();
    bytes[0] = '\x1A';  // From the tag of `cover` to that of `parts`.
  }
}

TEST_F(BadText, IsFoundInDamagedMessagesExactlyWhereProtobufFindsIt) {
  Catalogue whole;
  whole.set_cover("\xFF\xFE");
  whole.add_prices(-300);
  whole.set_weight(1.5);
  whole.set_code(7);
  whole.set_title("\u20AC and \U0001F600");
  (*whole.mutable_items())["k\u00E9y"].set_name("n\u00E4me");
  *whole.add_parts() = Catalogue(whole);
  const std::string clean = whole.SerializeAsString();

  const int seed = ::testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed));
  std::mt19937 dice(seed);
  int bad_strings = 0, parsed = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string bytes = clean;
    for (int damage = 0; damage < i % 3; ++damage)
      bytes[dice() % bytes.size()] = static_cast<char>(dice());
    CaptureStderr();
    const bool parses = Catalogue().ParseFromString(bytes);
    GetCapturedStderr();

    const absl::Status status = Send(bytes);
    ASSERT_EQ(absl::IsUnimplemented(status), parses) << status;
    ASSERT_EQ(logged_, "");
    parsed += parses;
    bad_strings += status.message().find("invalid UTF-8") != std::string::npos;
  }
  EXPECT_GT(bad_strings, 100);
  EXPECT_GT(parsed, 700);
}

TEST_F(BadText, IsNotLoggedWhereAPartClaimsMoreBytesThanItsOwnerHas) {
  EXPECT_TRUE(absl::IsInvalidArgument(Send(std::string("\x1A\x02\x1A\x03") + kBadTitle)));
  EXPECT_EQ(logged_, "");
}

TEST_F(BadText, OfProto2IsAcceptedWithoutALine) {
  // words.class, with an id and a label.
  EXPECT_TRUE(absl::IsUnimplemented(Send("\x08\x01\x12\x01\xFF", "shop.v1.Kinds.Imported")));
  EXPECT_EQ(logged_, "");
}

TEST(TextCheck, GoesOffAMinuteAfterTheLastBadString) {
  using namespace std::chrono_literals;
  static constexpr internal::TextField kFields[] = {
      {0, 1, internal::TextField::kString, false, "a.B.c"}};
  internal::TextCheck check(kFields, 0);
  const Instant start(1h);
  EXPECT_FALSE(check.is_on());
  EXPECT_STREQ(check.Scan(std::as_bytes(std::span(kBadTitle, 3)), start).bad_field, "a.B.c");
  EXPECT_TRUE(check.Scan({}, start + 59s).is_valid);
  EXPECT_TRUE(check.is_on());
  EXPECT_TRUE(check.Scan({}, start + 60s).is_valid);
  EXPECT_FALSE(check.is_on());
}

}  // namespace
}  // namespace flit::testing
