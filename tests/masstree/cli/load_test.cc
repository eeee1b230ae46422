// `flit-masstree load`, on clean files and others.
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "flit/apps/masstree/service.h"
#include "flit/apps/support/memory_allowance.h"
#include "flit/tests/effort.h"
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
        "\n\r\na\t1\n  \n\t\nb b\t 2\t3 \nc\t\n\n", "a\t1\nb b\t 2\t3 \nc\t\r",
        "a\t1\rb b\t 2\t3 \rc\t\r"}) {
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
  refuses(R"("key","value")", "it has no tab.*commas");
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

TEST_F(Loads, AHeaderRowIsRefusedUntilItIsSkippedOrKept) {
  const std::string clean = "a\t1\nb\t2\n";
  for (const char* const header : {"key\tvalue\n", "Fruit\tWeight\n", "Stock, May 2024\t\r\n"}) {
    Fails(StartLoad(header + clean), 1, "line 1: .*--header-lines 1 .*nothing was stored");
  }
  Fails(StartLoad("Stock\t\nID\tName\n" + clean), 1, "--header-lines 2 ");
  Fails(StartLoad("Stock\t\nID\tName\n" + clean, {"--header-lines=1"}), 1, "line 2: .*row too");
  Fails(StartLoad("Stock\n" + clean), 1, "line 1: it has no tab.*--header-lines");
  Fails(StartLoad("fruit\tcolour\na\tred\nb\tred\nc\tred\nd\tred\n"), 1, "--header-lines 1 ");
  EXPECT_EQ(Output({"scan"}), "");
  Load("Stock\n\nkey\tvalue\n" + clean, {"--header-lines=3"});
  EXPECT_EQ(Output({"scan"}), clean);
  Load("key\tvalue\n", {"--header-lines=0"});
  EXPECT_EQ(Output({"get", "key"}), "value\n");
}

TEST_F(Loads, QuotedFieldsAreRefusedUntilTheyAreRemovedOrKept) {
  const std::string text = "c\t\"say \"\"hi\"\"\"\n\"d\te\"\t\"4\"\t5\" disk\r\n";
  const std::string two_lines = "f\t\"one\n\ntwo\"\n";
  Fails(StartLoad(text), 1, "line 1: .*--quotes csv.*--quotes literal");
  Fails(StartLoad(two_lines), 1, "line 3: .*--quotes csv");
  Fails(StartLoad(two_lines + "g\t\"open\nh\t1\n", {"--quotes=csv"}), 1, "line 4: .*never closed");
  EXPECT_EQ(Output({"scan"}), "");
  EXPECT_EQ(Load(text + two_lines, {"--quotes=csv"}).Count("stored"), 3);
  EXPECT_EQ(Output({"get", "c"}), "say \"hi\"\n");
  EXPECT_EQ(Output({"get", "d\te"}), "4\t5\" disk\n");
  EXPECT_EQ(Output({"get", "f"}), "one\n\ntwo\n");
  Load(text, {"--quotes=literal"});
  EXPECT_EQ(Output({"get", "c"}), "\"say \"\"hi\"\"\"\n");
}

TEST_F(Loads, EmptyColumnsAreRefusedUntilTheyAreDroppedOrKept) {
  const std::string text = "a\t1\t\t\r\nb\t2\t3\t\r\nc\t\t\t\r\n";
  Fails(StartLoad(text), 1, "--trailing-tabs drop.*nothing was stored");
  Load(text, {"--trailing-tabs=drop"});
  EXPECT_EQ(Output({"scan"}), "a\t1\nb\t2\t3\nc\t\n");
  Load(text, {"--trailing-tabs=keep"});
  const std::string dump = Output({"scan"});
  Serve();
  Load(dump);
  EXPECT_EQ(Output({"get", "a"}), "1\t\t\n");
}

TEST_F(Loads, AFileThatWasCutShortIsRefused) {
  Fails(StartLoad("f\t1000\ng\t10"), 1, "line 2: .*cut short.*--last-line-whole");
  EXPECT_EQ(Output({"scan"}), "");
  Load("f\t1000\ng\t10", {"--last-line-whole"});
  Load(R"("h" "1")");
  EXPECT_EQ(Output({"scan"}), "f\t1000\ng\t10\nh\t1\n");
}

TEST_F(Loads, DumpsOfWhatLooksLikeASpreadsheetLoadBackExactly) {
  // As release 0.1 printed these stores.
  for (const char* const old_dump : {"key\tvalue\nz\t1\n", "Fruit\tWeight\na\t1\nb\t2\n",
                                     "\"a\"\t\"1\"\nb\t\"open\nc\tx\t\"\"\n"}) {
    Serve();
    Fails(StartLoad(old_dump), 1, "nothing was stored");
    Load(old_dump, {"--header-lines=0", "--quotes=literal"});
    const std::string original = Output({"scan", "--json"});
    const std::string dump = Output({"scan"});
    Serve();
    Load(dump);
    EXPECT_EQ(Output({"scan", "--json"}), original);
  }
  // These outputs of release 0.1 can only be read as dumps.
  Load("id\t17\njson\t{\"a\":1}\nname\t\"Ann\"\n");
  EXPECT_EQ(Output({"get", "name"}), "\"Ann\"\n");
}

using Memory = ServerTest;

TEST_F(Memory, AFullStoreRefusesPutsUntilKeysAreDeleted) {
  Serve({"--memory-limit=256KiB"});
  const std::string value(30'000, 'v');
  Output({"put", "large", value});
  Fails(StartLoad(Rows(50'000)), 1, "stopped at line .*the store is full.*--memory-limit");
  Fails(Start({"put", "other", value}), 1, "the store is full");
  Fails(Start({"put", "large", value + "v"}), 1, "the store is full");
  EXPECT_EQ(Output({"get", "large"}), value + "\n");
  EXPECT_EQ(Output({"scan", "row", "--count=3"}), Rows(3));
  Output({"put", "large", std::string(value.size(), 'w')});
  Output({"delete", "large"});
  Output({"put", "other", value.substr(5000)});
}

TEST_F(Memory, TheDefaultLimitKeepsAServerWithinItsProcessLimits) {
  // A sanitizer's shadow memory fits within no such limit.
  if (kSanitized) return;
  std::string pairs;
  for (int row = 0; row < 160; ++row)
    pairs += RowKey(row) + "\t" + std::string(1 << 20, 'v') + "\n";
  const std::string file = MakeFile("large", pairs);
  for (const Words& words : {Words{"--as=190000000", kProgram, "serve", "--threads=2"},
                             Words{"--data=100000000", kProgram, "serve"},
                             Words{"--as=190000000", kProgram, "serve", "--memory-limit=1GiB"}}) {
    server_.emplace(apps::ServerProcess::Start(Words{"/usr/bin/env", "prlimit"} + words +
                                               Words{"--listen=127.0.0.1:0", "--json"})
                        .value());
    connect_ = server_->address();
    Fails(Start({"load", file}), 1, "the store is full");
    for (int row = 0; row < 8; ++row) Output({"delete", RowKey(row)});
    Output({"put", "again", "--file", MakeFile("value", std::string(1 << 20, 'w'))});
    EXPECT_EQ(Output({"get", RowKey(8)}).size(), (1 << 20) + 1);
    EXPECT_EQ(server_->Stop().status(), absl::OkStatus());
  }
}

// A test cannot make cgroups, so it lays out their files as the kernel does.
TEST_F(Memory, TheLowestCgroupLimitCounts) {
  for (const char* path : {"v 2/a/b", "v1/b"}) std::filesystem::create_directories(PathOf(path));
  MakeFile("cgroup", "4:cpu,memory:/pod/b\n0::/a/b\n");
  const std::string v2 = "30 1 0:26 / " + PathOf("v\\0402") + " rw shared:4 - cgroup2 none rw\n";
  const std::string v1 = "31 1 0:27 /pod " + PathOf("v1") + " rw - cgroup none rw,cpu,memory\n";
  MakeFile("mountinfo", v2 + v1);
  const auto limit = [&] { return apps::CgroupMemoryLimit(directory_.path()); };
  MakeFile("v 2/a/b/memory.max", "max\n");
  EXPECT_EQ(limit(), UINT64_MAX);
  uint64_t bytes = 9000;
  for (const char* file : {"v 2/a/b/memory.max", "v 2/a/memory.max", "v 2/memory.high",
                           "v1/b/memory.limit_in_bytes", "v1/memory.limit_in_bytes"}) {
    MakeFile(file, absl::StrCat(--bytes, "\n"));
    EXPECT_EQ(limit(), bytes) << file;
  }
  MakeFile("v1/b/memory.stat", "cache 1\nhierarchical_memory_limit 100\n");
  EXPECT_EQ(limit(), 100);
}

TEST_F(Loads, TheLastLineForAKeyWins) {
  // A small put would overtake the large one before it.
  const apps::Report report = Load("a\t" + std::string(500'000, 'x') + "\na\tlast\n" +
                                   Rows(3000, 1, 0) + RowKey(1) + "\tend\n");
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

TEST_F(HaltedLoad, AScanThatFailsLeavesADumpThatIsRefused) {
  while (load_->Poll()) endpoint_->RunOnce(std::chrono::milliseconds(10));
  const Process scan = Start({"scan"});
  while (scan->Poll() && scan->output().empty()) endpoint_->RunOnce(std::chrono::milliseconds(10));
  endpoint_.reset();
  EXPECT_FALSE(scan->Wait(kProgramPatience).ok());
  EXPECT_EQ(scan->exit_status(), 1);
  Fails(StartLoad(scan->output()), 1, "pairs are missing");
}

TEST_F(HaltedLoad, SaysHowFarItGotWhenInterrupted) {
  load_->Signal(SIGINT);
  while (load_->Poll()) endpoint_->RunOnce(std::chrono::milliseconds(10));
  ExpectTrueAccount();
  EXPECT_THAT(load_->errors(), HasSubstr("interrupted"));
}

}  // namespace
}  // namespace flit::testing
