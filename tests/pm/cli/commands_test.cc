// Each command of flit-pm, with good input and bad, against real server processes.
#include <csignal>
#include <filesystem>

#include "flit/rpc/security/keyring.h"
#include "flit/tests/pm/cli/program_test.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;

constexpr size_t kMiB = 1 << 20;

using Regions = ProgramTest;

TEST_F(Regions, PutIsReadBackAndSurvivesARestart) {
  const std::string bytes = RandomBytes(40 * kMiB + 3, /*seed=*/1);
  Serve(ServeCommand(region_file_, "41MiB") + Words{"--json"});
  EXPECT_THAT(server_->process().errors(), HasSubstr("42991616 bytes, durability file-sync"));
  EXPECT_EQ(Succeeds(Start({"put", "--offset=5", "--verify", MakeFile("big", bytes)})), "");
  EXPECT_GE(server_->Stop().value().Count("syncs"), 1);

  Serve(RestartCommand(region_file_, "41MiB"));
  EXPECT_TRUE(ReadFile(region_file_).substr(5, bytes.size()) == bytes);
  const std::string copy = PathOf("copy");
  Succeeds(StartProgram(Words{"sh", "-c", R"(exec "$@" >"$0")", copy} +
                        ClientCommand({"get", "--offset=5"})));
  EXPECT_TRUE(ReadFile(copy) == bytes + std::string(kMiB - 8, '\0'));
}

TEST_F(Regions, PutTakesStandardInputAtEveryStrength) {
  Serve();
  for (const std::string flush : {"visibility", "persistence", "deep"}) {
    Succeeds(Start({"put", "--offset=1KiB", "--flush", flush, "-"}, flush));
    EXPECT_EQ(Get(1024, flush.size()), flush);
  }
}

TEST_F(Regions, EmptyRangesAndTheLastByteAreInRange) {
  Serve();
  Succeeds(Start({"put", "--offset=1MiB", "-"}, ""));
  Succeeds(Start({"put", "--offset=1048575", "-"}, "z"));
  EXPECT_EQ(Get(kMiB - 1, 1), "z");
  EXPECT_EQ(Get(kMiB, 0), "");
  EXPECT_EQ(Succeeds(Start({"verify", "--offset=7", "--length=0"})), "00000000\n");
}

TEST_F(Regions, VerifyPrintsAndComparesTheCrc32c) {
  Serve();
  Succeeds(Start({"put", "--offset=3", "-"}, "123456789"));
  const Words verify = {"verify", "--offset=3", "--length=9"};
  EXPECT_EQ(Succeeds(Start(verify)), "e3069283\n");  // The standard check value.
  EXPECT_EQ(ReportOf(verify + Words{"--expect=0xE3069283"}).Text("crc32c"), "e3069283");
  const Process mismatch = Finish(Start(verify + Words{"--expect=1"}));
  EXPECT_EQ(mismatch->exit_status(), 1);
  EXPECT_THAT(mismatch->errors(), HasSubstr("is e3069283, not 00000001"));
  Fails(Start(verify + Words{"--expect=123456789"}), 2, "hex digits");
}

TEST_F(Regions, OnlyAWritersInfoStartsAnEpoch) {
  Serve();
  const apps::Report info = ReportOf({"info"});
  EXPECT_EQ(info.Count("size"), kMiB);
  EXPECT_EQ(info.Text("durability"), "file-sync");
  EXPECT_EQ(info.Text("path"), "rpc");
  EXPECT_EQ(ReportOf({"info"}).Count("epoch"), info.Count("epoch"));
  EXPECT_GT(ReportOf({"info", "--write"}).Count("epoch"), info.Count("epoch"));
  Fails(Start({"info", "--write", "--path=native"}), 1, "RDMA");
}

TEST_F(Regions, OutOfRangeTouchesNothing) {
  Serve();
  Succeeds(Start({"put", "--offset=0", "-"}, RandomBytes(kMiB, /*seed=*/2)));
  const std::string before = ReadFile(region_file_);
  for (const char* offset : {"1048575", "1MiB", "2MiB", "18446744073709551615"}) {
    SCOPED_TRACE(offset);
    Fails(Start({"put", "--offset", offset, MakeFile("two", "xy")}), 1, "out of range");
    Fails(Start({"put", "--offset", offset, "-"}, "xy"), 1, "out of range");
    Fails(Start({"get", "--offset", offset, "--length=2"}), 1, "out of range");
    Fails(Start({"verify", "--offset", offset, "--length=2"}), 1, "out of range");
  }
  Fails(StartReading("/dev/zero", {"put", "--offset=0", "-"}), 1, "out of range");
  Fails(Start({"get", "--offset=1", "--length=18446744073709551615"}), 1, "out of range");
  EXPECT_TRUE(ReadFile(region_file_) == before);
}

TEST_F(Regions, MistakesAreNamed) {
  Serve();
  Fails(Start({"get", "--offset=-1"}), 2, "negative");
  Fails(Start({"get", "--offset=18446744073709551616"}), 2, "too large");
  Fails(Start({"put", "-"}), 2, "--offset is required");
  Fails(Start({"put", "--offset=0", PathOf("absent")}), 1, "No such file");
  Fails(Start({"put", "--offset=0", directory_.path()}), 1, "Is a directory");
  Fails(Start({"info", "--region=other"}), 1, "'other'");
  Fails(Start({"info", "--quorum=1"}), 2, "several servers");
  Fails(Start({"info", "--connect", connect_ + "," + connect_}), 2, "named twice");
  Fails(Start({"log-trim"}), 2, "--before");
  Fails(Start({"repair"}), 2, "every replica");
  Fails(StartProgram({kProgram, "serve"}), 2, "--region is required");
  Fails(StartProgram({kProgram, "serve", "--region=data=file"}), 2, "NAME=PATH:SIZE");
  Fails(StartProgram(ServeCommand(PathOf("new"), "lots")), 2, "not a size");
  Fails(StartProgram(ServeCommand(PathOf("new")) + Words{"--grants=x"}), 2, "needs --key-file");
}

TEST_F(Regions, ServeLeavesAloneWhatItCannotServe) {
  Serve();
  Succeeds(Start({"put", "--offset=0", "-"}, "precious"));
  const std::string before = ReadFile(region_file_);
  Fails(StartProgram(ServeCommand(region_file_)), 1, "in use|already|twice");
  ASSERT_EQ(server_->Stop().status(), absl::OkStatus());
  Fails(StartProgram(ServeCommand(region_file_, "2MiB")), 1, "size|bytes");
  Fails(StartProgram(ServeCommand(region_file_, "512KiB")), 1, "size|bytes");
  Fails(StartProgram(ServeCommand(region_file_) + Words{"--region=b=" + region_file_ + ":1MiB"}), 1,
        "in use|already|twice");
  EXPECT_TRUE(ReadFile(region_file_) == before);

  for (const size_t size : {size_t{100}, kMiB, kMiB + 8192}) {
    const std::string foreign = RandomBytes(size, /*seed=*/3);
    Fails(StartProgram(ServeCommand(MakeFile("foreign", foreign))), 1, "foreign");
    EXPECT_TRUE(ReadFile(PathOf("foreign")) == foreign);
  }
}

TEST_F(Regions, OnlyCreateMakesARegion) {
  Fails(StartProgram(RestartCommand(region_file_)), 1, "does not exist.*--create");
  EXPECT_FALSE(std::filesystem::exists(region_file_));
  for (const size_t size : {size_t{0}, size_t{100}, kMiB, kMiB + 8192}) {
    const std::string zeros(size, '\0');
    Fails(StartProgram(RestartCommand(MakeFile("zeros", zeros))), 1, "(empty|blank).*--create");
    EXPECT_TRUE(ReadFile(PathOf("zeros")) == zeros);
  }
  Serve(ServeCommand(PathOf("zeros")));
  Succeeds(Start({"put", "--offset=0", "-"}, "precious"));
  server_.reset();
  std::filesystem::resize_file(PathOf("zeros"), kMiB / 2);
  Fails(StartProgram(ServeCommand(PathOf("zeros"))), 1, "lost its end");
}

TEST_F(Regions, NothingIsAcknowledgedIntoAFileThatWasDeletedOrCut) {
  Serve();
  std::filesystem::remove(region_file_);
  Fails(Start({"put", "--offset=0", "-"}, "lost"), 1, "deleted");
  Serve();
  const Appender appender = StartAppender();
  appender.Send("one\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 1));
  std::filesystem::resize_file(region_file_, kMiB / 2);
  appender.Send("two\n");
  EXPECT_FALSE(AwaitLines(*appender.process, 2));
  EXPECT_THAT(appender.process->errors(), HasSubstr("length has been changed"));
}

TEST_F(Regions, RepairRefusesATieUntilOneIsPreferred) {
  std::vector<apps::ServerProcess> replicas;
  for (const char* name : {"a", "b"}) {
    replicas.push_back(apps::ServerProcess::Start(ServeCommand(PathOf(name))).value());
  }
  connect_ = replicas[0].address() + "," + replicas[1].address();
  Succeeds(Start({"put", "--offset=0", "-"}, "1000"));
  std::fstream(PathOf("a")) << '9';
  for (const char* command : {"repair", "get", "log-append"})
    Fails(Start({command}, ""), 1, "--prefer");
  EXPECT_EQ(ReadFile(PathOf("b")).substr(0, 4), "1000");
  Fails(Start({"repair", "--prefer=127.0.0.1:1"}), 2, "one of the servers");
  Succeeds(Start({"repair", "--prefer", replicas[1].address()}));
  EXPECT_EQ(ReadFile(PathOf("a")).substr(0, 4), "1000");
}

TEST_F(Regions, OtherHostsNeedAKey) {
  Fails(StartProgram(ServeCommand(region_file_) + Words{"--listen=0.0.0.0:0"}), 2, "--key-file");
  EXPECT_FALSE(std::filesystem::exists(region_file_));
}

TEST_F(Regions, VolatileMemoryIsDurableOnlyByDeclaration) {
  const auto memory = apps::TemporaryDirectory::Create("flit-pm-test", "/dev/shm").value();
  Serve(ServeCommand(memory.PathOf("data")));
  EXPECT_EQ(ReportOf({"info"}).Text("durability"), "none");
  Fails(Start({"put", "--offset=0", "-"}, "lost"), 1, "--emulated");
  Fails(Start({"log-append"}, "lost\n"), 1, "volatile memory");
  EXPECT_TRUE(Get(0, kMiB) == std::string(kMiB, '\0'));
  Succeeds(Start({"put", "--offset=0", "--flush=visibility", "-"}, "seen"));

  server_.reset();
  Serve(ServeCommand(memory.PathOf("data")) + Words{"--emulated"});
  EXPECT_EQ(ReportOf({"info"}).Text("durability"), "emulated");
  Succeeds(Start({"put", "--offset=4", "-"}, "kept"));
  EXPECT_EQ(Get(0, 8), "seenkept");
}

TEST_F(Regions, RateLimitSlowsAClientDown) {
  Serve(ServeCommand(region_file_, "4MiB") + Words{"--rate-limit=2MiB"});
  const Instant start = Instant::clock::now();
  // With --overwrite, the time is that of the write alone, without a search for logs.
  Succeeds(Start({"put", "--offset=0", "--overwrite", "-"}, std::string(4 * kMiB, 'x')));
  EXPECT_GT(Instant::clock::now() - start, std::chrono::milliseconds(400));
}

TEST_F(Regions, ReplicaThatMissedAWriteIsRepaired) {
  std::vector<apps::ServerProcess> replicas;
  for (const char* name : {"a", "b", "c"}) {
    replicas.push_back(apps::ServerProcess::Start(ServeCommand(PathOf(name))).value());
    absl::StrAppend(&connect_, connect_.empty() ? "" : ",", replicas.back().address());
  }
  Succeeds(Start({"put", "--offset=0", "-"}, "old"));
  replicas[0].Kill();
  Fails(Start({"put", "--offset=0", "--timeout=1s", "-"}, "all"), 1, replicas[0].address());
  const Process put = Finish(Start({"put", "--offset=0", "--quorum=2", "-"}, "new"));
  EXPECT_EQ(put->exit_status(), 0);
  EXPECT_THAT(put->errors(), HasSubstr(replicas[0].address() + " needs repair"));
  Fails(Start({"get", "--quorum=3", "--timeout=200ms"}), 1, "3 replicas are needed|too few");

  replicas[0] = apps::ServerProcess::Start(ServeCommand(PathOf("a")) +
                                           Words{"--listen", replicas[0].address()})
                    .value();
  EXPECT_EQ(Get(0, 3), "new");
  const apps::Report repair = ReportOf({"repair"});
  EXPECT_GT(repair.Count("repaired_bytes"), 0);
  EXPECT_EQ(repair.Text("replicas.1.status"), "ok");
  EXPECT_EQ(ReadFile(PathOf("a")).substr(0, 3), "new");

  Succeeds(Start({"bench", "--duration=1ms", "--overwrite"}));
  Succeeds(Start({"log-append"}, "everywhere\n"));
  EXPECT_EQ(Succeeds(Start({"log-read"})), "everywhere\n");
}

using Logs = ProgramTest;

TEST_F(Logs, RecordsAreTheBytesOfEachLine) {
  Serve();
  EXPECT_EQ(Succeeds(Start({"log-read"})), "");
  const std::string text =
      std::string("plain\n\n\xff\0 crlf\r\n", 16) + std::string(200'000, 'x') + "\n\nunfinished";
  EXPECT_EQ(CountLines(Succeeds(Start({"log-append"}, text))), 6);
  EXPECT_EQ(Succeeds(Start({"log-append"}, "")), "");
  EXPECT_TRUE(Succeeds(Start({"log-read"})) == text + "\n");
}

TEST_F(Logs, PutDestroysOneOnlyWhenTold) {
  Serve();
  const Appender appender = StartAppender();
  appender.Send("one\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 1)) << appender.process->errors();
  for (const char* offset : {"--offset=0", "--offset=70", "--offset=512KiB"}) {
    Fails(Start({"put", offset, "-"}, "x"), 1, "hold a log.*--overwrite");
  }
  appender.Send("two\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 2)) << appender.process->errors();
  Succeeds(Start({"put", "--offset=0", "--overwrite", "-"}, "x"));
  EXPECT_EQ(Get(0, 1), "x");
}

TEST_F(Logs, PutFindsOneWhereverItStarts) {
  Serve();
  Succeeds(Start({"log-append"}, "one\n"));
  const std::string log = Get(0, 128);
  Serve(ServeCommand(PathOf("larger"), "4MiB"));
  // The header lies across two of put's reads, and the log ends 1 MiB on.
  Succeeds(Start({"put", "--offset", std::to_string(kMiB - 24), "-"}, log));
  Fails(Start({"put", "--offset=1536KiB", "-"}, "x"), 1, "from offset 1048552 hold a log");
  Fails(Start({"put", "--offset=8", "-"}, std::string(kMiB - 31, 'x')), 1, "hold a log");
  Succeeds(Start({"put", "--offset=8", "-"}, "FLITPLOG is only text here"));
  Succeeds(Start({"put", "--offset=2MiB", "-"}, "x"));
}

TEST_F(Logs, IdleAppenderAcknowledgesAndOnlyAWriterFencesIt) {
  Serve();
  const Appender appender = StartAppender();
  appender.Send("one\nt");
  ASSERT_TRUE(AwaitLines(*appender.process, 1)) << appender.process->errors();
  EXPECT_EQ(Succeeds(Start({"log-read"})), "one\n");
  for (const char* reader : {"info", "get", "verify"}) Succeeds(Start({reader}));
  appender.Send("wo\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 2)) << appender.process->errors();

  Succeeds(Start({"log-append"}, "successor\n"));
  appender.Send("stale\n");
  EXPECT_FALSE(AwaitLines(*appender.process, 3));
  EXPECT_THAT(appender.process->errors(), ::testing::ContainsRegex("line 3: .*(fenced|epoch)"));
  EXPECT_EQ(Succeeds(Start({"log-read"})), "one\ntwo\nsuccessor\n");
}

TEST_F(Logs, FullLogStopsAtTheFirstMisfitUntilItIsTrimmed) {
  Serve();
  const std::string large = std::string(400'000, 'x') + "\n";
  const Process full = Finish(Start({"log-append"}, large + large + large + "small\n"));
  EXPECT_EQ(full->exit_status(), 1);
  EXPECT_THAT(full->errors(), HasSubstr("line 3: "));
  ASSERT_EQ(CountLines(full->output()), 2);
  EXPECT_TRUE(Succeeds(Start({"log-read"})) == large + large);

  std::string first, second;
  std::istringstream(full->output()) >> first >> second;
  EXPECT_TRUE(Succeeds(Start({"log-read", "--from", second})) == large);
  EXPECT_EQ(ReportOf({"log-trim", "--before", second}).Count("begin"), std::stoull(second));
  Fails(Start({"log-read", "--from", first}), 1, "position|trimmed");
  Succeeds(Start({"log-append"}, large + "small\n"));
  EXPECT_TRUE(Succeeds(Start({"log-read"})) == large + large + "small\n");
  Succeeds(Start({"log-trim", "--all"}));
  EXPECT_EQ(Succeeds(Start({"log-read"})), "");
}

TEST_F(Logs, EndlessLineAndOtherDataAreRefused) {
  Serve();
  Fails(StartReading("/dev/zero", {"log-append"}), 1, "line 1: .*longer than 16MiB");
  Succeeds(Start({"put", "--offset=0", "-"}, "precious"));
  Fails(Start({"log-append"}, "record\n"), 1, "log");
  Fails(Start({"log-read"}), 1, "log");
  EXPECT_TRUE(Get(0, kMiB) == "precious" + std::string(kMiB - 8, '\0'));
}

class Grants : public ProgramTest {
 protected:
  Grants() {
    for (const char* name : {"alice", "bob"}) EXPECT_TRUE(GenerateKeyFile(PathOf(name), name).ok());
    SetKeys({"alice", "bob"});
  }

  void SetKeys(const Words& files) const {
    std::string keys;
    for (const std::string& file : files) keys += ReadFile(PathOf(file));
    chmod(MakeFile("keys", keys).c_str(), 0600);
  }

  std::string As(const std::string& name) const { return "--key-file=" + PathOf(name); }
  Words Granting(const std::string& grants) const {
    return ServeCommand(region_file_) + Words{As("keys"), "--grants", MakeFile("grants", grants)};
  }

  void HangUp(const std::string& answer) {
    server_->process().Signal(SIGHUP);
    ASSERT_TRUE(AwaitOnStderr(server_->process(), answer)) << server_->process().errors();
  }
};

TEST_F(Grants, LimitEachKeyToItsRangeAndRight) {
  Serve(Granting(
      "\xEF\xBB\xBF# Who may do what\r\n\r\n alice\tdata rw 4KiB 4KiB # hers\r\nbob data r"));
  Succeeds(Start({"put", As("alice"), "--offset=4KiB", "-"}, "hers"));
  Fails(Start({"put", As("alice"), "--offset=8190", "-"}, "over"), 1, "grant");
  Fails(Start({"get", As("alice"), "--length=1"}), 1, "grant");
  Fails(Start({"put", As("bob"), "--offset=4KiB", "-"}, "his!"), 1, "grant");
  EXPECT_EQ(Succeeds(Start({"get", As("bob"), "--offset=4KiB", "--length=4"})), "hers");
  EXPECT_EQ(Succeeds(Start({"get", As("alice"), "--offset=8190"})), std::string(2, '\0'));
}

TEST_F(Grants, PutSparesALogInAnyOfAKeysRanges) {
  Serve(Granting("alice data rw 5000 4KiB\nbob data rw 5000 4KiB\nbob data rw 64KiB 64KiB\n"));
  Succeeds(Start({"log-append", As("alice")}, "one\n"));
  Fails(Start({"put", As("bob"), "--offset=9095", "-"}, "x"), 1, "from offset 5000 hold a log");
  Succeeds(Start({"put", As("bob"), "--offset=100KiB", "-"}, "x"));
}

TEST_F(Grants, BadLineIsNamed) {
  for (const char* line : {"alice data", "alice data w", "alice other r", "alice data r 0",
                           "alice data r x 1", "alice data r 0 0", "alice data r 1 1MiB",
                           "alice data r 18446744073709551615 2", "alice, data r"}) {
    Fails(StartProgram(Granting(absl::StrCat("bob data r\r\n\n", line))), 2, "grants: line 3: ");
  }
  Fails(StartProgram(Granting("bob\u00A0data r\n")), 2, "line 1: .*no-break space");
  EXPECT_FALSE(std::filesystem::exists(region_file_));
}

TEST_F(Grants, HangupRevokesOpenHandlesUnlessAFileIsBad) {
  Serve(Granting("alice data rw\nbob data r\n"));
  const Appender appender = StartAppender({As("alice")});
  appender.Send("one\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 1)) << appender.process->errors();

  SetKeys({"bob"});
  MakeFile("grants", "bob data r\nnonsense\n");
  HangUp("unchanged: " + PathOf("grants") + ": line 2");
  appender.Send("two\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 2)) << appender.process->errors();

  SetKeys({"alice", "bob"});
  MakeFile("grants", "bob data r\n");
  HangUp("with 1 grant");
  appender.Send("three\n");
  EXPECT_FALSE(AwaitLines(*appender.process, 3));
  EXPECT_THAT(appender.process->errors(), HasSubstr("revoked"));
  EXPECT_EQ(Succeeds(Start({"log-read", As("bob")})), "one\ntwo\n");
}

TEST_F(Grants, HandlesGoWithAKeyThatIsRemovedOrReplaced) {
  ASSERT_TRUE(GenerateKeyFile(PathOf("new alice"), "alice").ok());
  for (const Words& keys : {Words{"bob"}, Words{"bob", "new alice"}}) {
    SetKeys({"alice", "bob"});
    Serve(ServeCommand(region_file_) + Words{As("keys"), "--json"});
    const Appender appender = StartAppender({As("alice")});
    appender.Send("one\n");
    ASSERT_TRUE(AwaitLines(*appender.process, 1)) << appender.process->errors();
    SetKeys(keys);
    HangUp("the keys are now bob");
    Succeeds(Start({"log-read", As(keys.back())}));
    EXPECT_EQ(server_->Stop().value().Count("handles"), 0);
  }
}

using Bench = ProgramTest;

TEST_F(Bench, ComparesWritesWithPlainCallsOnItsOwnServer) {
  for (const char* transport : {"udp", "dpdk"}) {
    const apps::Report report =
        apps::Report::FromJson(
            OutputOf({kProgram, "bench", "--duration=50ms", "--transport", transport, "--json"}))
            .value();
    EXPECT_EQ(report.Text("durability"), "emulated");
    EXPECT_GT(report.Number("plain_call.p50_us"), 0);
    EXPECT_GT(report.Number("ratio_to_plain_call"), 0);
  }
}

TEST_F(Bench, ComparesAppendsOnAFileAndRemovesIt) {
  const apps::Report report =
      apps::Report::FromJson(OutputOf({kProgram, "bench", "--mode=append", "--duration=1ms",
                                       "--dir", directory_.path(), "--json"}))
          .value();
  EXPECT_EQ(report.Text("durability"), "file-sync");
  for (const char* key : {"appends_per_s", "one_at_a_time_per_s", "ratio"}) {
    EXPECT_GT(report.Number(key), 0) << key;
  }
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
}

TEST_F(Bench, DestroysDataOnlyWhenTold) {
  Serve();
  for (const char* mode : {"write", "append"}) {
    const Words bench = {"bench", "--mode", mode, "--duration=1ms"};
    Succeeds(Start(bench));
    Succeeds(Start({"put", "--offset=1000", "-"}, "precious"));
    Fails(Start(bench), 1, "--overwrite");
    EXPECT_EQ(Get(1000, 8), "precious");
    Succeeds(Start(bench + Words{"--overwrite"}));
  }
}

using ClosedStreams = ProgramTest;

TEST_F(ClosedStreams, AreNotReplacedByASocket) {
  Serve();
  Fails(StartProgram(Words{"sh", "-c", R"(exec "$@" <&-)", "sh"} + ClientCommand({"log-append"})),
        1, "Bad file descriptor");
  EXPECT_EQ(Succeeds(Start({"log-read"})), "");
}

using Demo = ProgramTest;

TEST_F(Demo, ChecksItsClaimsAndCleansUp) {
  for (const char* transport : {"udp", "dpdk"}) {
    EXPECT_THAT(
        OutputOf({"TMPDIR=" + directory_.path(), kProgram, "demo", "--transport", transport}),
        HasSubstr("Every claim above was checked."));
    EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
  }
}

}  // namespace
}  // namespace flit::testing
