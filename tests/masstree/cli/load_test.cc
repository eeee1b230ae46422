// `flit-masstree load`, on clean files and others.
#include <csignal>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "flit/apps/masstree/service.h"
#include "flit/tests/masstree/cli/server_test.h"

namespace flit::testing {
namespace {

using masstree::kMaxKeyBytes;
using masstree::kMaxValueBytes;
using ::testing::HasSubstr;

class Loads : public ServerTest {
 protected:
  void SetUp() override { Serve(); }
};

std::string Utf16(const std::string& ascii, bool big_endian) {
  std::string wide;
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

TEST_F(Loads, UntidyFilesReadAsTheCleanOne) {
  const std::string clean = "a\t1\nb b\t 2\t3 \nc\t\n";
  for (const char* const text :
       {"a\t1\r\nb b\t 2\t3 \r\nc\t\r\n", "\uFEFFa\t1\n\uFEFFb b\t 2\t3 \nc\t\n",
        "\n\r\na\t1\n  \n\t\nb b\t 2\t3 \nc\t\n\n", "a\t1\nb b\t 2\t3 \nc\t"}) {
    Serve();
    EXPECT_EQ(Load(text).Count("stored"), 3);
    EXPECT_EQ(Output({"scan"}), clean);
  }
  EXPECT_EQ(Load(clean).Count("replaced"), 3);
  EXPECT_EQ(Load("").Count("stored"), 0);
}

TEST_F(Loads, ABadLineIsRefusedByNumberBeforeAnythingIsStored) {
  const auto refuses = [&](const std::string& line, const std::string& reason) {
    Fails(StartLoad(Rows(1000) + "\r\n" + line + "\nlast\t1\n"), 1,
          "pairs: line 1002: " + reason + ".*nothing was stored");
  };
  refuses("key value", "it has no tab");
  refuses(R"("key","value")", "it has no tab");
  refuses(R"("key" "value\")", "it has no tab");
  refuses(R"("key" "\q")", "a backslash");
  refuses("a\t1\rb\t2", "it holds a carriage return");
  refuses(std::string(kMaxKeyBytes + 1, 'k') + "\t1", "a key of 4097 bytes is over the limit");
  refuses("k\t" + std::string(kMaxValueBytes + 1, 'v'), "a value of 1048577 bytes is over");
  for (const std::string& text : {"\xFF\xFE" + Utf16("a\t1", false), Utf16("a\t1", false),
                                  "\xFE\xFF" + Utf16("a\t1\n", true), Utf16("a\t1\n", true)}) {
    Fails(StartLoad(text), 1, "line 1: it is UTF-16");
  }
  Fails(Start({"load", "/dev/zero"}), 1, "line 1: it is over the limits");
  Fails(Start({"load", PathOf("missing")}), 1, "missing: No such file");
  Fails(Start({"load", directory_.path()}), 1, "Is a directory");
  Fails(StartWithInput(ClientCommand({"load", "-"}), "a\t1\nb"), 1, "standard input: line 2");
  EXPECT_EQ(Output({"scan"}), "");
}

TEST_F(Loads, QuotesAroundFieldsAreKeptWithAWarning) {
  const std::string text = "\"a\"\t\"1\"\n";
  EXPECT_THAT(Finish(StartLoad(text))->errors(), HasSubstr("every key is in double quotes"));
  EXPECT_EQ(Output({"scan"}), text);
}

TEST_F(Loads, TheLastLineForAKeyWins) {
  // A small put would overtake the large one before it.
  const apps::Report report = Load("a\t" + std::string(500'000, 'x') + "\na\tlast\n" +
                                   Rows(3000, 1, 0) + RowKey(1) + "\tend");
  EXPECT_EQ(report.Count("stored"), 2);
  EXPECT_EQ(report.Count("repeated_lines"), 3001);
  EXPECT_EQ(Output({"scan"}), "a\tlast\n" + RowKey(1) + "\tend\n");
}

TEST_F(Loads, ALargeFileArrivesWhole) {
  const std::string rows = Rows(200'000);
  Succeeds(StartWithInput(ClientCommand({"load", "-"}), rows));
  EXPECT_TRUE(Output({"scan"}) == rows);
}

TEST_F(Loads, ScanPipedToLoadCopiesAnyStore) {
  constexpr uint64_t kSeed = 1;
  SCOPED_TRACE(absl::StrCat("seed ", kSeed));
  Load(Rows(5000));
  for (const char* const key : {"", " ", R"(\x00)", R"(a\tb)", R"(a\n)", R"(\xef\xbb\xbfa)",
                                R"(\xff\xfe)", R"(\"a\" \"b\")"}) {
    Output({"put", "--escaped", key, *key == 'a' ? R"(1\r)" : ""});
  }
  Output({"put", std::string(kMaxKeyBytes, '\n'), "--file",
          MakeFile("value", RandomBytes(kMaxValueBytes, kSeed))});
  const std::string original = Output({"scan", "--json"});

  const apps::ServerProcess copy = StartServer();
  Succeeds(StartInShell(R"("$@" | "$1" load --timeout=1m - --connect )" + copy.address(),
                        {"scan", "--reverse"}));
  connect_ = copy.address();
  EXPECT_TRUE(Output({"scan", "--json"}) == original);
}

// The service runs on the test's thread, so a load gets only as far as the test lets it.
class HaltedLoad : public ServerTest {
 protected:
  static constexpr int kRows = 50'000;

  void SetUp() override {
    masstree::Serve(*endpoint_, tree_, {.workers = 0});
    connect_ = endpoint_->address();
    load_ = StartLoad("\n" + Rows(kRows));
    while (!Has(1000) && load_->Poll()) endpoint_->RunOnce(std::chrono::milliseconds(10));
  }

  bool Has(int row) const {
    return tree_.Get(RowKey(row), [](std::string_view) {});
  }

  void ExpectTrueAccount() {
    load_ = Finish(std::move(load_));
    EXPECT_EQ(load_->exit_status(), 1);
    int line = 0, stored = 0, total = 0;
    ASSERT_EQ(std::sscanf(load_->errors().c_str(),
                          "flit-masstree: stopped at line %d, with %d of %d keys stored", &line,
                          &stored, &total),
              3)
        << load_->errors();
    EXPECT_EQ(total, kRows);
    EXPECT_GT(stored, 0);
    EXPECT_LT(stored, kRows);
    // Row 0 is on line 2.
    EXPECT_GE(stored, line - 2);
    for (int row = 0; row < line - 2; ++row) ASSERT_TRUE(Has(row)) << row;
  }

  masstree::Tree tree_;
  std::optional<Endpoint> endpoint_ = Endpoint::Create({.listen = "127.0.0.1:0"}).value();
  Process load_;
};

TEST_F(HaltedLoad, SaysHowFarItGotWhenTheServerGoes) {
  endpoint_.reset();
  ExpectTrueAccount();
}

TEST_F(HaltedLoad, SaysHowFarItGotWhenInterrupted) {
  load_->Signal(SIGINT);
  while (load_->Poll()) endpoint_->RunOnce(std::chrono::milliseconds(10));
  ExpectTrueAccount();
  EXPECT_THAT(load_->errors(), HasSubstr("interrupted"));
}

}  // namespace
}  // namespace flit::testing
