// Pairs as text: whatever is written reads back the same.
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/escapes.h"
#include "flit/apps/masstree/cli/lines.h"

namespace flit::masstree::cli {
namespace {

std::string AwkwardText(std::mt19937_64& random) {
  const std::vector<std::string> pieces = {"a",  "0",   " ",   "\t",   "\n",   "\r",
                                           "\"", "\\",  "\\x", "\xFF", "\xFE", "\xEF\xBB\xBF",
                                           "é",  {'\0'}};
  std::string text;
  for (uint64_t count = random() % 5; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

void ExpectReadsBack(std::string line, const Pair& pair) {
  SCOPED_TRACE(apps::Quote(line));
  ASSERT_EQ(line.find('\n'), line.size() - 1);
  line.pop_back();
  EXPECT_FALSE(LooksLikeUtf16(line));
  std::string scratch;
  const std::optional<Pair> read = ParseLine(line, scratch).value_or(std::nullopt);
  ASSERT_TRUE(read.has_value());
  EXPECT_EQ(read->key, pair.key);
  EXPECT_EQ(read->value, pair.value);
}

TEST(Lines, EveryPairReadsBackAsItWasWritten) {
  constexpr uint64_t kSeed = 1;
  SCOPED_TRACE(absl::StrCat("seed ", kSeed));
  std::mt19937_64 random(kSeed);
  int plain_lines = 0;
  for (int i = 0; i < 50'000 && !HasFailure(); ++i) {
    const std::string key = AwkwardText(random);
    const std::string value = AwkwardText(random);
    std::string quoted;
    AppendQuotedLine({key, value}, quoted);
    ExpectReadsBack(quoted, {key, value});
    EXPECT_TRUE(apps::IsPrintable(apps::Quote(key)));
    if (!FitsPlainLine({key, value})) continue;
    std::string plain;
    AppendPlainLine({key, value}, plain);
    ExpectReadsBack(plain, {key, value});
    ++plain_lines;
  }
  EXPECT_GT(plain_lines, 10'000);
}

TEST(Lines, TheLargestQuotedPairIsNotTooLong) {
  std::string line;
  AppendQuotedLine({std::string(kMaxKeyBytes, '\1'), std::string(kMaxValueBytes, '\1')}, line);
  EXPECT_LE(line.size(), kLongestLine);
}

TEST(Escapes, HexTakesExactlyTwoDigits) {
  EXPECT_EQ(apps::Unescape(R"(\x00a\xFf)").value(), std::string({'\0', 'a', '\xFF'}));
  for (const char* const bad : {"\\", "a\\q", "\\x", "\\x1", "\\x1g", "\\x-1", "\\0"}) {
    EXPECT_FALSE(apps::Unescape(bad).ok()) << bad;
  }
}

TEST(Escapes, OnlyWellFormedUtf8IsText) {
  for (const char* const good : {"", "a", "é", "€", "\xED\x9F\xBF", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(apps::IsUtf8(good)) << apps::Quote(good);
  }
  for (const char* const bad : {"\x80", "\xC3", "\xC3(", "\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80",
                                "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    EXPECT_FALSE(apps::IsUtf8(bad)) << apps::Quote(bad);
  }
}

}  // namespace
}  // namespace flit::masstree::cli
