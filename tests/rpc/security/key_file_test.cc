// Tests reading and writing key files.

#include "flit/rpc/security/key_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>

#include "flit/rpc/security/keyring.h"

namespace flit::internal::security {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kHex = "00112233445566778899aabbccddeeff0123456789abcdef0123456789abcdef";
const std::string kUpperHex = "00112233445566778899AABBCCDDEEFF0123456789ABCDEF0123456789ABCDEF";
const std::string kOtherHex(64, '7');

TEST(KeyFile, ReadsTheSameHoweverItWasSaved) {
  for (const std::string& text :
       {"a " + kHex + "\nb " + kOtherHex + "\n", "a " + kUpperHex + "\nb " + kOtherHex,
        "\xEF\xBB\xBF"
        "a " +
            kHex + "\r\nb " + kOtherHex + "\r\n",
        "a " + kHex + "\rb " + kOtherHex + "\r",
        "# größe\n\n \t\n  a \t " + kHex + "  # old\n#c " + kHex +
            "\n\xEF\xBB\xBF"
            "b\t" +
            kOtherHex + "#\n\n"}) {
    const auto keys = ParseKeyFile(text);
    ASSERT_EQ(keys.status(), absl::OkStatus()) << text;
    ASSERT_EQ(keys->size(), 2);
    EXPECT_EQ((*keys)[0].name + (*keys)[1].name, "ab");
    EXPECT_EQ((*keys)[0].secret[1], std::byte{0x11});
    EXPECT_EQ((*keys)[0].secret[31], std::byte{0xEF});
  }
  EXPECT_EQ(ParseKeyFile(kHex)->at(0).name, "default");
}

TEST(KeyFile, NamesTheBadLineAndQuotesNoneOfIt) {
  const std::vector<std::pair<std::string, std::string>> lines = {
      {"b " + kHex.substr(2), "62 hex digits, not 64"},
      {"b " + kHex + "0", "65 hex digits"},
      {"b 0x" + kHex.substr(2), "a key of 64 hex digits"},
      {"b=" + kHex, "a name and then a key"},
      {kHex + " name", "a name and then a key"},
      {"name", "a name and then a key"},
      {kHex + " " + kHex, "name is 1 to 48"},
      {"b\x1b " + kHex, "name is 1 to 48"},
      {"b " + kHex + " c", "found more"},
      {"a " + kHex, "line 2 has the same name"},
      {"b " + kOtherHex, "line 2 has the same key"}};
  for (const auto& [line, cause] : lines) {
    const std::string error =
        ParseKeyFile("# keys\r\na " + kOtherHex + "\r\n\r\n" + line).status().ToString();
    EXPECT_THAT(error, HasSubstr("line 4: "));
    EXPECT_THAT(error, HasSubstr(cause));
    EXPECT_THAT(error, Not(HasSubstr("2233")));
  }
  EXPECT_THAT(ParseKeyFile("# none\n").status().ToString(), HasSubstr("no keys"));
  EXPECT_THAT(ParseKeyFile("\xFF\xFE"
                           "a")
                  .status()
                  .ToString(),
              HasSubstr("UTF-16"));
  EXPECT_THAT(ReadKeyFile(kHex).status().ToString(), Not(HasSubstr("2233")));
  EXPECT_THAT(ReadKeyFile("/dev/zero").status().ToString(), HasSubstr("larger than"));
  EXPECT_THAT(ReadKeyFile("/").status().ToString(), HasSubstr("directory"));
  EXPECT_TRUE(absl::IsNotFound(ReadKeyFile("no such file").status()));
}

TEST(KeyFile, GeneratedOneIsPrivateFreshAndNeverReplaced) {
  const std::string first = ::testing::TempDir() + "/first",
                    second = ::testing::TempDir() + "/second";
  ASSERT_EQ(GenerateKeyFile(first, "one"), absl::OkStatus());
  ASSERT_EQ(GenerateKeyFile(second, "two"), absl::OkStatus());
  struct stat about = {};
  ASSERT_EQ(stat(first.c_str(), &about), 0);
  EXPECT_EQ(about.st_mode & 0777, 0600);
  EXPECT_NE(ReadKeyFile(first)->at(0).secret, ReadKeyFile(second)->at(0).secret);
  EXPECT_TRUE(absl::IsAlreadyExists(GenerateKeyFile(first, "other")));
  EXPECT_THAT(Keyring::Load(first)->names(), ElementsAre("one"));
}

TEST(Keyring, RefusedChangeLeavesItAsItWas) {
  const std::string path = ::testing::TempDir() + "/keys";
  std::ofstream(path) << "a " << kHex << "\nb " << kOtherHex;
  const Keyring keyring = Keyring::Load(path).value();
  std::ofstream(path) << "c " << kHex << "\nd 12";
  EXPECT_THAT(keyring.Reload(path).ToString(), HasSubstr(path + ": line 2"));

  std::array<std::byte, 32> key{};
  EXPECT_TRUE(absl::IsAlreadyExists(keyring.Add("a", key)));
  EXPECT_TRUE(absl::IsInvalidArgument(keyring.Add("", key)));
  EXPECT_TRUE(absl::IsInvalidArgument(keyring.Add("c", std::span(key).first(16))));
  key.fill(std::byte{0x77});
  EXPECT_THAT(keyring.Add("c", key).ToString(), HasSubstr("already there, as b"));
  EXPECT_TRUE(absl::IsNotFound(keyring.Remove("c")));
  EXPECT_THAT(keyring.names(), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace flit::internal::security
