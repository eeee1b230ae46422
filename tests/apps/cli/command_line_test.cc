// Parsing flags, and the exit status of a program.

#include "flit/apps/cli/command_line.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

class CommandLineTest : public ::testing::Test {
 protected:
  // Gives the exit status.
  int Run(std::vector<const char*> words) {
    Program program("store", "");
    Command put = program.Add("put", "", [this] { return result_; });
    put.Repeatable("--tag", "TAG", "", [this](std::string_view tag) {
      tags_.emplace_back(tag);
      return absl::OkStatus();
    });
    put.Require("--tag");
    put.Operand("KEY", key_, "");
    put.Operand("VALUE", value_, "");
    words.insert(words.begin(), {"store", "put"});
    ::testing::internal::CaptureStderr();
    const int status = program.Main(static_cast<int>(words.size()), words.data());
    errors_ = ::testing::internal::GetCapturedStderr();
    return status;
  }

  absl::Status result_;
  std::vector<std::string> tags_;
  std::string key_, value_, errors_;
};

TEST_F(CommandLineTest, RepeatedOptionKeepsEveryValueAndLeavesTheOperands) {
  EXPECT_EQ(Run({"--tag=a", "--tag", "[b,c]", "k", "v"}), 0);
  EXPECT_EQ(tags_, (std::vector<std::string>{"a", "[b,c]"}));
  EXPECT_EQ(key_, "k");
}

TEST_F(CommandLineTest, MissingRequiredOptionIsAUsageError) {
  EXPECT_EQ(Run({"k", "v"}), 2);
  EXPECT_EQ(errors_, "store: --tag is required (see --help)\n");
}

TEST_F(CommandLineTest, OperandsAfterTwoDashesAreTakenAsTheyAre) {
  for (const char* word : {"", "-", "-x", "--", "--help", "++", "put", "[a,b]", "{}", " a "}) {
    key_ = value_ = "unset";
    EXPECT_EQ(Run({"--tag=a", "--", word, word}), 0) << word << errors_;
    EXPECT_EQ(key_, word);
    EXPECT_EQ(value_, word);
  }
}

TEST_F(CommandLineTest, PlainFailureIsPrintedWithoutTheProgramsName) {
  result_ = PlainFailure("not found");
  EXPECT_EQ(Run({"--tag=a", "k", "v"}), 1);
  EXPECT_EQ(errors_, "not found\n");
}

}  // namespace
}  // namespace flit::apps
