// flit-masstree's commands, as a user meets them.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/masstree/wire.h"
#include "flit/tests/masstree/cli/server_test.h"

namespace flit::testing {
namespace {

using masstree::kMaxKeyBytes;
using masstree::kMaxValueBytes;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Commands : public ServerTest {
 protected:
  void SetUp() override { Serve(); }
};

TEST_F(Commands, PutGetAndDelete) {
  Fails(Start({"get", "colour"}), 1, "^'colour': the key is absent");
  EXPECT_EQ(Output({"put", "colour", "green"}), "");
  EXPECT_EQ(Output({"put", "colour", "red"}), "");
  EXPECT_EQ(Output({"get", "colour"}), "red\n");
  EXPECT_EQ(Output({"get", "colour", "--raw"}), "red");
  Fails(Start({"get", "colour", "--raw", "--json"}), 2, "excludes");
  EXPECT_EQ(Output({"delete", "colour"}), "");
  Fails(Start({"delete", "colour"}), 1, "absent");
  Fails(Start({"get", "colour"}), 1, "absent");
}

TEST_F(Commands, KeysAndValuesAreAnyText) {
  for (const char* const text : {"", "-", "--file", "get", "[a,b]", "{}", "\\n $(x) %s \"é\""}) {
    Output({"put", "--", text, text});
    EXPECT_EQ(Output({"get", "--", text}), absl::StrCat(text, "\n"));
    EXPECT_EQ(Output({"scan", "--count=1", "--", text}),
              *text == '\0' ? "\"\" \"\"\n" : absl::StrCat(text, "\t", text, "\n"));
  }
  Fails(Start({"get", "two\nlines"}), 1, "two.x0alines");
}

TEST_F(Commands, EscapesNameAnyBytes) {
  Output({"put", "--escaped", R"(a\x00b)", R"(\xff\t\\)"});
  Fails(Start({"get", "a"}), 1, "absent");
  EXPECT_EQ(Output({"get", "--escaped", R"(a\x00b)"}), "\xFF\t\\\n");
  EXPECT_EQ(Output({"scan", "--escaped", R"(a\x00c)"}), "");
  Fails(Start({"get", "--escaped", "a\\q"}), 2, "KEY: a backslash must start");
}

TEST_F(Commands, SizesAreLimited) {
  const std::string key(kMaxKeyBytes, 'k');
  const std::string value = RandomBytes(kMaxValueBytes, /*seed=*/1);
  Succeeds(StartWithInput(ClientCommand({"put", key, "--file", "-"}), value));
  EXPECT_TRUE(Output({"get", key}) == value + "\n");
  Fails(Start({"put", "k", "--file", MakeFile("value", value + "x")}), 2, "over the limit");
  Fails(Start({"put", "k", "--file", PathOf("missing")}), 1, "missing: No such file");
  for (const char* const command : {"get", "delete", "scan"}) {
    Fails(Start({command, key + "k"}), 2, "a key of 4097 bytes is over the limit of 4096");
  }
}

TEST_F(Commands, ScanGoesBothWaysFromItsStart) {
  EXPECT_EQ(Output({"scan"}), "");
  Load("c\t3\n\tempty\na\t1\tand more\ne\t\n");
  EXPECT_EQ(Output({"scan"}), "\tempty\na\t1\tand more\nc\t3\ne\t\n");
  EXPECT_EQ(Output({"scan", "c", "--count", "1"}), "c\t3\n");
  EXPECT_EQ(Output({"scan", "b", "--count", "9"}), "c\t3\ne\t\n");
  EXPECT_EQ(Output({"scan", "f"}), "");
  EXPECT_EQ(Output({"scan", "--count", "0"}), "");
  EXPECT_EQ(Output({"scan", "d", "--reverse", "--count", "2"}), "c\t3\na\t1\tand more\n");
  EXPECT_EQ(Output({"scan", "--reverse", "--count", "2"}), "e\t\nc\t3\n");
  EXPECT_EQ(Output({"scan", "", "--reverse"}), "\tempty\n");
}

TEST_F(Commands, ScanCrossesPages) {
  constexpr int kRows = 3 * masstree::kPagePairs;
  Load(Rows(kRows));
  EXPECT_TRUE(Output({"scan"}) == Rows(kRows));
  EXPECT_TRUE(Output({"scan", "--reverse"}) == Rows(kRows, kRows - 1, -1));
  EXPECT_TRUE(Output({"scan", RowKey(7), "--count=5000"}) == Rows(5000, 7));
}

TEST_F(Commands, ScanQuotesWhatAPlainLineCannotCarryAndSaysSo) {
  Output({"put", "a\tb", "1"});
  Output({"put", "c", "two\nlines\r"});
  Output({"put", "d", "C:\\new \"x\""});
  const Process scan = Finish(Start({"scan"}));
  EXPECT_EQ(scan->exit_status(), 0);
  EXPECT_EQ(scan->output(), "\"a\\tb\" \"1\"\n\"c\" \"two\\nlines\\r\"\nd\tC:\\new \"x\"\n");
  EXPECT_THAT(scan->errors(), ContainsRegex("with escapes.*: 2\n$"));
}

TEST_F(Commands, ScanDoesNotSteerATerminal) {
  Output({"put", "key", "\x1b[2J"});
  EXPECT_EQ(Output({"scan"}), "key\t\x1b[2J\n");
  const std::string command = absl::StrJoin(ClientCommand({"scan"}), " ");
  EXPECT_THAT(OutputOf({"script", "--quiet", "--return", "--command", command, "/dev/null"}),
              HasSubstr(R"("key" "\x1b[2J")"));
}

TEST_F(Commands, JsonIsOneObjectThatLosesNoByte) {
  EXPECT_EQ(Output({"scan", "--json"}), "{\"pairs\":[],\"count\":0}\n");
  EXPECT_EQ(Output({"put", "--json", "a.b", "old"}), "{\"key\":\"a.b\",\"found\":false}\n");
  EXPECT_EQ(Output({"put", "--json", "a.b", "é\"\n"}), "{\"key\":\"a.b\",\"found\":true}\n");
  Output({"put", "\xFF", "\xFE"});
  EXPECT_EQ(apps::Report::FromJson(Output({"get", "--json", "a.b"})).value().Text("value"),
            "é\"\n");
  EXPECT_EQ(Output({"scan", "--json"}), R"({"pairs":[{"key":"a.b","value":"é\"\n"},)"
                                        R"({"key_base64":"/w==","value_base64":"/g=="}],"count":2})"
                                        "\n");
  EXPECT_EQ(Output({"delete", "--json", "a.b"}), "{\"key\":\"a.b\",\"found\":true}\n");
  const Process absent = Finish(Start({"get", "--json", "a.b"}));
  EXPECT_EQ(absent->exit_status(), 1);
  EXPECT_EQ(absent->output(), "{\"key\":\"a.b\",\"found\":false}\n");
}

TEST_F(Commands, OutputThatCannotBeWrittenIsAnError) {
  const std::string file = MakeFile("rows", Rows(10));
  for (const char* const script : {R"("$@" >/dev/full)", R"("$@" >&-)"}) {
    for (const Words& words : {Words{"load", file}, Words{"get", RowKey(1)}, Words{"scan"},
                               Words{"scan", "z", "--json"}}) {
      Fails(StartInShell(script, words), 1, "cannot write to standard output");
    }
  }
}

TEST_F(Commands, BadFlagsAreRefused) {
  Fails(StartProgram({kProgram}), 2, "name a subcommand");
  Fails(Start({"put", "key"}), 2, "VALUE");
  Fails(Start({"load"}), 2, "FILE");
  Fails(Start({"scan", "a", "extra"}), 2, "extra");
  Fails(Start({"scan", "--count=many"}), 2, "many");
  Fails(Start({"get", "key", "--connect=nonsense"}), 2, "nonsense");
  Fails(Start({"get", "key", "--connect", connect_ + ",127.0.0.1:0"}), 2, "one address");
  Fails(Start({"scan", "++"}), 2, "before the word");
  Fails(StartProgram({kProgram, "serve", "--threads=0"}), 2, "less than 1");
}

TEST_F(Commands, ServeSaysThatItIsInMemoryAndStopsCleanly) {
  Load(Rows(3));
  EXPECT_EQ(server_->Stop().value().Count("keys"), 3);
  EXPECT_THAT(server_->process().errors(), HasSubstr("the store is in memory"));
  Fails(Start({"get", "key", "--timeout=100ms"}), 1, "^flit-masstree: ");
  Fails(Start({"scan", "--json", "--timeout=100ms"}), 1, "^flit-masstree: ");
}

TEST_F(Commands, DispatchThreadsShareOneTree) {
  constexpr int kThreads = 3;
  constexpr int kRowsEach = 5000;
  for (const char* const workers : {"--workers=0", "--workers=2"}) {
    Serve({absl::StrCat("--threads=", kThreads), workers});
    const int port = std::stoi(connect_.substr(connect_.rfind(':') + 1));
    std::vector<Process> loads;
    for (int thread = 0; thread < kThreads; ++thread) {
      connect_ = absl::StrCat("127.0.0.1:", port + thread);
      // Interleaved, so that the threads write to the same leaves.
      loads.push_back(
          Start({"load", MakeFile(absl::StrCat(thread), Rows(kRowsEach, thread, kThreads))}));
    }
    for (Process& load : loads) Succeeds(std::move(load));
    for (int thread = 0; thread < kThreads; ++thread) {
      connect_ = absl::StrCat("127.0.0.1:", port + thread);
      EXPECT_TRUE(Output({"scan"}) == Rows(kThreads * kRowsEach)) << workers << " " << thread;
    }
  }
}

TEST_F(Commands, AServerWithAKeyFileAnswersOnlyThoseWhoHaveIt) {
  const std::string key = MakeFile("key", "test " + std::string(63, '5') + "a\n");
  std::filesystem::permissions(key, std::filesystem::perms::owner_read);
  Serve({"--key-file", key});
  Output({"put", "--key-file", key, "a", "1"});
  Output({"load", "--key-file", key, MakeFile("pairs", "b\t2\n")});
  Fails(Start({"delete", "a"}), 1, "key");
  EXPECT_EQ(Output({"scan", "--key-file", key}), "a\t1\nb\t2\n");
}

TEST(Demo, ChecksItsClaimsAndLeavesNoProcess) {
  // Whatever the demo leaves becomes a child of this process.
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const std::string story = OutputOf({kProgram, "demo"});
  EXPECT_THAT(story, ContainsRegex("the dispatch thread answers [1-9][0-9]* gets"));
  EXPECT_THAT(story, HasSubstr("the store is in memory"));
  EXPECT_THAT(story, HasSubstr("Every claim above was checked."));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

}  // namespace
}  // namespace flit::testing
