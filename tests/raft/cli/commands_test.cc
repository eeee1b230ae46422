// flit-raft's commands, as a user meets them.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/kv/command.h"
#include "flit/tests/effort.h"
#include "flit/tests/raft/cli/nodes_test.h"

namespace flit::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Process Flit(const Words& words) { return StartProgram(Words{kProgram} + words); }

class Commands : public NodesTest {
 protected:
  void ServeAlone(const Words& flags) {
    node_.emplace(
        apps::ServerProcess::Start(
            Words{kProgram, "serve", "--id=0", "--peers=127.0.0.1:0", "--bootstrap"} + flags)
            .value());
    connect_ = node_->address();
  }

  std::optional<apps::ServerProcess> node_;
};

TEST_F(Commands, PutGetAndDelete) {
  StartCluster();
  Fails(Start({"get", "colour"}), 1, "^'colour': the key is absent");
  EXPECT_EQ(Succeeds(Start({"put", "colour", "green"})), "");
  EXPECT_EQ(Succeeds(Start({"get", "colour"})), "green\n");
  EXPECT_EQ(Succeeds(Start({"delete", "colour"})), "");
  Fails(Start({"delete", "colour"}), 1, "absent");
  Fails(Start({"get", "colour"}), 1, "absent");
}

TEST_F(Commands, CasAndCreateChangeNothingUnlessTheirConditionHolds) {
  StartCluster();
  Fails(Start({"cas", "lock", "", "mine"}), 1, "absent");
  Succeeds(Start({"create", "lock", "mine"}));
  Fails(Start({"create", "lock", "yours"}), 1, "exists");
  Fails(Start({"cas", "lock", "theirs", "yours"}), 1, "another value");
  EXPECT_EQ(Succeeds(Start({"get", "lock"})), "mine\n");
  Succeeds(Start({"cas", "lock", "mine", "yours"}));
  EXPECT_EQ(Succeeds(Start({"get", "lock"})), "yours\n");
}

TEST_F(Commands, KeysAndValuesAreAnyText) {
  ServeAlone({"--in-memory"});
  for (const char* const text : {"", "-", "--file", "get", "[a,b]", "$(x) %s \"é\"\n\x1b[2J"}) {
    Succeeds(Start({"put", "--", text, text}));
    EXPECT_EQ(Succeeds(Start({"get", "--", text})), absl::StrCat(text, "\n"));
  }
  Fails(Start({"get", "two\nlines"}), 1, "two.x0alines");
}

TEST_F(Commands, ValueComesFromAFileOrAPipe) {
  StartCluster();
  const std::string largest = RandomBytes(raft::kMaxValueBytes, /*seed=*/1);
  Succeeds(Start({"put", "file", "--file", MakeFile("value", largest)}));
  EXPECT_TRUE(Succeeds(Start({"get", "file"})) == largest + "\n");
  EXPECT_TRUE(Succeeds(Start({"get", "file", "--raw"})) == largest);
  Succeeds(StartWithInput(ClientCommand({"put", "pipe", "--file", "-"}), "piped"));
  EXPECT_EQ(Succeeds(Start({"get", "pipe"})), "piped\n");

  Fails(Start({"put", "file", "--file", MakeFile("value", largest + "x")}), 2, "over the limit");
  Fails(Start({"put", "file", "--file", PathOf("missing")}), 1, "missing: No such file");
  Fails(Start({"get", std::string(raft::kMaxKeyBytes + 1, 'k')}), 2, "over the limit");
}

TEST_F(Commands, AFollowersAddressIsEnough) {
  StartCluster({"--election-timeout=1s"});
  const size_t leader = Settle();
  connect_ = cluster_->addresses()[(leader + 1) % 3];
  Succeeds(Start({"put", "key", "value"}));
  EXPECT_EQ(ReportOf(Start({"status", "--json"})).Text("nodes.1.role"), "leader");
}

TEST_F(Commands, StatusShowsEveryNodeAndFailsWithoutALeader) {
  StartCluster({"--election-timeout=1s"});
  Succeeds(Start({"put", "key", "value"}));
  const size_t leader = Settle();
  const apps::Report report = ReportOf(Start({"status", "--json"}));
  EXPECT_EQ(report.Text("leader"), cluster_->addresses()[leader]);
  for (size_t id = 0; id < 3; ++id) {
    const std::string node = absl::StrCat("nodes.", id, ".");
    EXPECT_EQ(report.Count(node + "id"), id);
    EXPECT_EQ(report.Text(node + "role"), id == leader ? "leader" : "follower");
    EXPECT_EQ(report.Count(node + "term"), report.Count("term"));
    EXPECT_GT(report.Count(node + "commit"), 0);
    EXPECT_EQ(report.Count(node + "keys"), 1);
  }

  // Waiting out this timeout would exhaust the test's patience.
  cluster_->node((leader + 1) % 3).Kill();
  const std::string table = Succeeds(Start({"status", "--timeout=1h"}));
  EXPECT_EQ(CountLines(table), 4);
  EXPECT_THAT(table, ContainsRegex(cluster_->addresses()[(leader + 1) % 3] + " +unreachable"));

  cluster_->node(leader).Kill();
  const Process leaderless = Finish(Start({"status", "--json"}));
  EXPECT_EQ(leaderless->exit_status(), 1);
  EXPECT_EQ(leaderless->errors(), "no leader was found\n");
  EXPECT_EQ(apps::Report::FromJson(leaderless->output()).value().Text("leader"), std::nullopt);
  Fails(Start({"put", "key", "other", "--timeout=100ms"}), 1, "no leader");
  Fails(Start({"get", "key", "--timeout=100ms"}), 1, "no leader");
}

TEST_F(Commands, ServeInMemorySaysWhatItGivesUpAndStopsCleanly) {
  ServeAlone({"--in-memory", "--json"});
  Succeeds(Start({"put", "key", "value"}));
  EXPECT_EQ(node_->Stop().value().Count("keys"), 1);
  EXPECT_THAT(node_->process().errors(), StartsWith("listening on"));
  EXPECT_THAT(node_->process().errors(), HasSubstr("acknowledged writes can be lost"));
  EXPECT_THAT(node_->process().errors(), HasSubstr("node 0 leads in term 1"));
}

TEST_F(Commands, ServeRefusesADirectoryInMemoryUnlessItIsAllowed) {
  const auto in_memory = apps::TemporaryDirectory::Create("flit-raft-test", "/dev/shm").value();
  Fails(Flit({"serve", "--id=0", "--peers=127.0.0.1:0", "--bootstrap", "--dir", in_memory.path()}),
        1, "in volatile memory.*--volatile");
  ServeAlone({"--dir", in_memory.path(), "--volatile"});
  EXPECT_TRUE(AwaitOnStderr(node_->process(), in_memory.path() + " is in volatile memory"));
}

TEST_F(Commands, AnEmptySingleNodeNeedsBootstrap) {
  const Words alone = {"serve", "--id=0", "--peers=127.0.0.1:0"};
  Fails(Flit(alone + Words{"--in-memory"}), 1, "no data.*--bootstrap");
  Fails(Flit(alone + Words{"--dir", PathOf("data")}), 1, "no data.*--bootstrap");
}

TEST_F(Commands, StatusShowsThatAWipedNodeIsCatchingUp) {
  StartCluster();
  Settle();
  cluster_->KillAll();
  std::filesystem::remove_all(cluster_->DirectoryOf(1));
  for (const size_t id : {1, 2})
    ASSERT_EQ(cluster_->Restart(id, {"--bootstrap"}), absl::OkStatus());
  EXPECT_THAT(Finish(Start({"status"}))->output(),
              ContainsRegex(cluster_->addresses()[1] + " +catching-up"));
  ASSERT_EQ(cluster_->Restart(0), absl::OkStatus());
  Settle();
}

TEST_F(Commands, ANodeOnACopyOfItsDirectoryCatchesUpBeforeItVotes) {
  StartCluster();
  Settle();
  cluster_->KillAll();
  const std::string directory = cluster_->DirectoryOf(1);
  std::filesystem::copy(directory, PathOf("backup"));
  std::filesystem::remove_all(directory);
  std::filesystem::copy(PathOf("backup"), directory);
  for (const size_t id : {1, 2})
    ASSERT_EQ(cluster_->Restart(id, {"--bootstrap"}), absl::OkStatus());
  EXPECT_TRUE(AwaitOnStderr(cluster_->node(1).process(), "the log is a copy"));
  EXPECT_TRUE(AwaitOnStderr(cluster_->node(2).process(), "remove --bootstrap"));
  EXPECT_THAT(Finish(Start({"status"}))->output(),
              ContainsRegex(cluster_->addresses()[1] + " +catching-up"));
  ASSERT_EQ(cluster_->Restart(0), absl::OkStatus());
  Settle();
}

TEST_F(Commands, AFullStoreRefusesPutsUntilKeysAreDeleted) {
  Fails(Flit({"serve", "--id=0", "--peers=127.0.0.1:0", "--in-memory", "--memory-limit=0"}), 2,
        "more than 0");
  ServeAlone({"--in-memory", "--memory-limit=1KiB"});
  const std::string value(500, 'v');
  Succeeds(Start({"put", "first", value}));
  Fails(Start({"put", "second", value}), 1, "the store is full.*1024.*--memory-limit");
  Succeeds(Start({"delete", "first"}));
  Succeeds(Start({"put", "second", value}));
}

TEST_F(Commands, ByDefaultTheStoreFillsBeforeTheProcessRunsOutOfMemory) {
  // A sanitizer's shadow memory fits within no such limit.
  if (kSanitized) return;
  const std::string value = MakeFile("value", std::string(raft::kMaxValueBytes, 'v'));
  for (const bool restarted : {false, true}) {
    node_.emplace(apps::ServerProcess::Start({"/usr/bin/env", "prlimit", "--as=201326592", kProgram,
                                              "serve", "--id=0", "--peers=127.0.0.1:0",
                                              "--bootstrap", "--dir", PathOf("data")})
                      .value());
    connect_ = node_->address();
    // The limit is a tenth of 192 - 64 MiB.
    for (int key = 0; key < 12 && !restarted; ++key)
      Succeeds(Start({"put", std::to_string(key), "--file", value}));
    Succeeds(Start({"put", "0", "--file", value}));
    Fails(Start({"put", "more", "--file", value}), 1, "the store is full");
    EXPECT_EQ(Succeeds(Start({"get", "11"})).size(), raft::kMaxValueBytes + 1);
    node_->Kill();
  }
}

TEST_F(Commands, ServeOutlivesAnyOutput) {
  const std::string pipe = PathOf("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const internal::UniqueFd full(open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  while (write(full.get(), "x", 1) == 1) {
  }
  const std::string unread = PathOf("unread");
  ASSERT_EQ(mkfifo(unread.c_str(), 0600), 0);
  for (const char* const redirection :
       {R"(>"$0" 2>&1)", R"(3<>"$1" >"$1" 2>&1 3<&-)", ">&- 2>&-", ">/dev/full 2>&1"}) {
    SCOPED_TRACE(redirection);
    const auto ports = raft::cli::ReservedPorts::Find(1).value();
    connect_ = ports.addresses.front();
    const std::string script = absl::StrCat(
        R"(exec "$2" serve --id=0 --peers="$3" --in-memory --bootstrap --json )", redirection);
    Process node = StartProgram({"sh", "-c", script, pipe, unread, kProgram, connect_});
    Succeeds(Start({"put", "key", "value"}));
    node->Signal(SIGTERM);
    EXPECT_EQ(Finish(std::move(node))->exit_status(), 1) << "its report was not written";
  }
}

TEST_F(Commands, ServeRefusesBadFlagsBeforeItMakesADirectory) {
  const Words alone = {"serve", "--id=0", "--peers=127.0.0.1:0"};
  const Words serve = alone + Words{"--dir", PathOf("data")};
  const auto ports = raft::cli::ReservedPorts::Find(2).value();
  const std::string& first = ports.addresses.front();
  Fails(Flit(alone), 2, "--dir.*--in-memory");
  Fails(Flit({"serve", "--in-memory", "--peers=127.0.0.1:0"}), 2, "--id");
  Fails(Flit({"serve", "--in-memory", "--id=0"}), 2, "--peers");
  Fails(Flit(serve + Words{"--in-memory"}), 2, "excludes");
  Fails(Flit(serve + Words{"--id=1"}), 2, "from 0 to 0");
  Fails(Flit(serve + Words{"--peers=nonsense"}), 2, "nonsense");
  Fails(Flit(serve + Words{"--peers", first + ",127.0.0.1:0"}), 2, "other than 0");
  Fails(Flit(serve + Words{"--peers", first + "," + first}), 2, "twice");
  Fails(Flit(serve + Words{"--heartbeat=1s"}), 2, "heartbeats");
  Fails(Flit(serve + Words{"--peers", absl::StrJoin(ports.addresses, ","), "--transport=dpdk"}), 2,
        "memif reaches only one peer");
  EXPECT_FALSE(std::filesystem::exists(PathOf("data")));
  Fails(Flit(alone + Words{"--dir", MakeFile("a file", "")}), 1, "a file: .*Not a directory");
}

TEST_F(Commands, ClientsRefuseBadFlags) {
  ServeAlone({"--in-memory"});
  Fails(Flit({}), 2, "name a subcommand");
  Fails(Start({"put", "key"}), 2, "VALUE");
  Fails(Start({"cas", "key", "old"}), 2, "NEW");
  Fails(Start({"get", "key", "extra"}), 2, "extra");
  Fails(Start({"status", "--connect=nonsense"}), 2, "nonsense");
  Fails(Start({"bench", "--key-size=8"}), 2, "at least 13");
  Fails(Start({"bench", "--window=0"}), 2, "less than 1");
  Fails(Start({"bench", "--count=1", "--duration=1s"}), 2, "excludes");
  Fails(Start({"bench", "--dir", directory_.path()}), 2, "excludes");
  Fails(Flit({"bench", "--transport=dpdk"}), 2, "memif reaches only one peer");
  Fails(Flit({"demo", "--transport=dpdk"}), 2, "memif reaches only one peer");
}

TEST_F(Commands, BenchKeepsToItsOwnKeys) {
  ServeAlone({"--in-memory", "--json"});
  Succeeds(Start({"put", "0000000000000001", "mine"}));
  const apps::Report report = ReportOf(
      Start({"bench", "--count=2000", "--keys=10", "--window=16", "--reads=0.5", "--json"}));
  EXPECT_EQ(report.Count("completed"), 2000);
  EXPECT_EQ(report.Count("failed"), 0);
  for (const char* const key : {"puts_per_s", "gets_per_s", "p50_us", "p99_us", "p999_us"}) {
    EXPECT_GT(report.Number(key), 0) << key;
  }
  EXPECT_EQ(Succeeds(Start({"get", "0000000000000001"})), "mine\n");
  EXPECT_EQ(Succeeds(Start({"get", "~bench/000000001"})).size(), 64 + 1);
  EXPECT_EQ(node_->Stop().value().Count("keys"), 10 + 1);
}

TEST_F(Commands, BenchFailsOnAWrongValue) {
  ServeAlone({"--in-memory"});
  const Process bench = Start({"bench", "--keys=1", "--reads=1", "--duration=1m"});
  // Its first PUT may come after any of these.
  while (bench->Poll()) Succeeds(Start({"put", "~bench/000000000", "wrong"}));
  EXPECT_EQ(bench->exit_status(), 1);
  EXPECT_THAT(bench->errors(), HasSubstr("does not hold what was written"));
  EXPECT_THAT(bench->output(), ContainsRegex("failed +1"));
}

TEST_F(Commands, BenchInMemoryComparesWithPlainCalls) {
  const apps::Report report = ReportOf(Flit({"bench", "--count=500", "--timeout=1m", "--json"}));
  EXPECT_EQ(report.Count("completed"), 500);
  EXPECT_GT(report.Number("plain_call.p50_us"), 0);
  EXPECT_GT(report.Number("ratio_to_plain_call"), 0);
  EXPECT_THAT(report.Text("placement").value_or(""), HasSubstr("followers"));
}

TEST_F(Commands, DurableBenchRemovesItsFiles) {
  const apps::Report report = ReportOf(Flit({"bench", "--dir", directory_.path(), "--count=500",
                                             "--window=64", "--timeout=1m", "--json"}));
  EXPECT_EQ(report.Count("completed"), 500);
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
}

TEST_F(Commands, DemoChecksItsClaimsAndRemovesItsFiles) {
  const std::string story = OutputOf({"TMPDIR=" + directory_.path(), kProgram, "demo"});
  EXPECT_THAT(story, ContainsRegex("Writes resume after [0-9]+ ms"));
  EXPECT_THAT(story, HasSubstr("Every claim above was checked."));
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
}

}  // namespace
}  // namespace flit::testing
