// `flit-bench mesh` and its hosts file.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/mesh/hosts.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/rpc/endpoint.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Words AddressesIn(const std::string& text) {
  Words addresses;
  const auto hosts = bench::ParseHosts(text, 100).value();
  for (const auto& host : hosts) addresses.push_back(FormatHostPort(host));
  return addresses;
}

TEST(Hosts, SkipsWhatEditorsAndPeopleAdd) {
  EXPECT_THAT(AddressesIn("\xEF\xBB\xBF# two\r\n\r\n \ta:7  # first\r\n\n10.0.0.2\t\r\n[::1]"),
              ElementsAre("a:7", "10.0.0.2:100", "[::1]:100"));
}

TEST(Hosts, ProcessesOfOneHostTakeTheNextPorts) {
  EXPECT_THAT(AddressesIn("a slots=2 max_slots=4\nb:7 slots = 2\nA\n"),
              ElementsAre("a:100", "a:101", "b:7", "b:8", "a:102"));
}

TEST(Hosts, ABadLineIsNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"a:0", "port 0"},
      {"a:65536", "from 0 to 65535"},
      {":5", "host is missing"},
      {"10.0.0.256", "not a valid IPv4 address"},
      {"::1", "brackets"},
      {"a b", "not \"b\""},
      {"a,b", "neither a name nor"},
      {"a slots=0", "1 or more"},
      {"a slots=x", "1 or more"},
      {"a slots=16384", "at most 16384 ranks"},
      {"a:65535 slots=2", "past 65535"},
      {"OK:100", "ok:100 is already on line 2"},
      {std::string(2000, 'a'), "too long"},
  };
  for (const auto& [line, cause] : cases) {
    const std::string message(
        bench::ParseHosts("# list\r\nok\n\n" + line + "\nlast\n", 100).status().message());
    EXPECT_TRUE(message.starts_with("line 4: ")) << line << ": " << message;
    EXPECT_THAT(message, HasSubstr(cause));
  }
  EXPECT_THAT(std::string(bench::ParseHosts("a\n", 1).status().message()), HasSubstr("at least 2"));
}

class Mesh : public DirectoryTest {
 protected:
  Words Command(const Words& flags) const {
    return Words{kBench, "mesh", "--json", "--hosts", hosts_, "--duration", "50ms"} + flags;
  }

  Process Rank(int rank, const Words& flags = {}) const {
    return StartProgram(Command(flags) + Words{"--rank", absl::StrCat(rank)});
  }

  void ExpectEveryCallServedOnce(const std::string& output) const {
    std::set<uint64_t> ranks;
    uint64_t completed = 0;
    apps::Report first;
    for (const auto line : absl::StrSplit(output, '\n', absl::SkipEmpty())) {
      const apps::Report report = apps::Report::FromJson(std::string(line)).value();
      ranks.insert(report.Count("rank").value());
      completed += report.Count("completed").value();
      EXPECT_GT(report.Count("handler_runs"), 0u);
      EXPECT_GT(report.Number("p50_us"), 0);
      if (report.Count("rank") == 0u) first = report;
    }
    EXPECT_THAT(ranks, ElementsAre(0, 1, 2)) << output;
    EXPECT_EQ(first.Count("total.completed"), completed);
    EXPECT_EQ(first.Count("total.handler_runs"), completed);
    EXPECT_EQ(first.Count("total.failed"), 0u);
  }

  void AwaitServing(int rank) const {
    Endpoint endpoint = Endpoint::Create({.log = [](LogLevel, std::string_view) {}}).value();
    const Instant give_up = Instant::clock::now() + kProgramPatience;
    while (!endpoint.Connect(absl::StrCat(host_, ":", 21000 + rank))
                .CallBlocking(bench::kSink, endpoint.Copy(""))
                .ok()) {
      ASSERT_LT(Instant::clock::now(), give_up);
    }
  }

  // A loopback address that is this test's alone.
  const std::string host_ = absl::StrCat("127.", 1 + std::random_device()() % 250, ".",
                                         std::random_device()() % 250, ".", 1 + getpid() % 250);
  const std::string hosts_ = MakeFile("hosts", "# three\r\n\r\n " + host_ + ":21000 slots=3 \r\n");
};

TEST_F(Mesh, RanksMayStartInAnyOrderAndLosePackets) {
  const Words flags = {"--verify", "--size", "5000", "--drop", "0.02", "--sessions", "2"};
  Process last = Rank(2, flags);
  Process middle = Rank(1, flags);
  std::string output = Succeeds(Rank(0, flags));
  output += Succeeds(std::move(middle)) + Succeeds(std::move(last));
  ExpectEveryCallServedOnce(output);
}

TEST_F(Mesh, WaitsForRankZeroToStart) {
  Process middle = Rank(1);
  Process last = Rank(2);
  AwaitServing(1);
  AwaitServing(2);
  EXPECT_THAT(Succeeds(Rank(0)), HasSubstr("\"total\""));
  Succeeds(std::move(middle));
  Succeeds(std::move(last));
}

TEST_F(Mesh, RunsUnderOpenMpi) {
  // The test's own directory has too long a path for a socket.
  const auto sockets = apps::TemporaryDirectory::Create("flit-mpi", "/tmp").value();
  // Open MPI 5 uses loopback only where there is no other interface.
  const Words alone = {
      "unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"};
  const Words mpirun = Words{"TMPDIR=" + sockets.path(), "HOME=" + PathOf("")} + alone +
                       Words{"mpirun.openmpi",
                             "--allow-run-as-root",
                             "--oversubscribe",
                             "--mca",
                             "plm_rsh_agent",
                             "false",
                             "-np"};
  ExpectEveryCallServedOnce(Succeeds(StartProgram(mpirun + Words{"3"} + Command({}))));
  const Process too_few = Finish(StartProgram(mpirun + Words{"2"} + Command({})));
  EXPECT_EQ(too_few->exit_status(), 2);
  EXPECT_THAT(too_few->errors(), HasSubstr("started 2 ranks, and --hosts lists 3"));
}

TEST_F(Mesh, TakesItsRankFromOtherLaunchers) {
  Process slurm = StartProgram(Words{"SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=3"} + Command({}));
  Process mpich = StartProgram(Words{"SLURM_PROCID=0", "PMI_RANK=2", "PMI_SIZE=3"} + Command({}));
  std::string output = Succeeds(StartProgram(Words{"PMI_RANK=1"} + Command({"--rank", "0"})));
  output += Succeeds(std::move(slurm)) + Succeeds(std::move(mpich));
  ExpectEveryCallServedOnce(output);
}

TEST_F(Mesh, NamesWhoIsMissing) {
  Fails(Rank(0, {"--wait", "100ms"}), 1, "no word in 100ms from rank 1, at .*:21001, and 1 more");
  Fails(Rank(2, {"--wait", "100ms"}), 1, "rank 2: rank 0, at .*:21000: ");
}

TEST_F(Mesh, RefusesARankWithOtherSettings) {
  const Process first = Rank(0);
  Fails(Rank(1, {"--size", "33"}), 1, "other hosts, or another --size");
}

TEST_F(Mesh, EndsWhenARankDies) {
  const Words flags = {"--duration", "1h", "--wait", "5s"};
  Process ranks[] = {Rank(0, flags), Rank(1, flags), Rank(2, flags)};
  for (const int rank : {0, 1, 2}) AwaitServing(rank);
  ranks[2]->Signal(SIGKILL);
  for (const int rank : {0, 1}) {
    const Process ended = Finish(std::move(ranks[rank]));
    EXPECT_EQ(ended->exit_status(), 1);
    EXPECT_THAT(ended->errors(), HasSubstr(host_));
  }
}

TEST_F(Mesh, RefusesWrongUse) {
  Fails(StartProgram(Command({})), 2, "give --rank, or start each process with mpirun or srun");
  Fails(StartProgram(Words{"SLURM_PROCID=x"} + Command({})), 2, "SLURM_PROCID: 'x'");
  Fails(Rank(3), 2, "no rank 3: --hosts lists ranks 0 to 2");
  Fails(Rank(0, {"--transport", "dpdk"}), 2, "memif joins one client to one server");
  Fails(Rank(0, {"--hosts", PathOf("absent")}), 1, "cannot open .*absent");
  Fails(Rank(0, {"--hosts", MakeFile("bad", host_ + "\n\n?\n")}), 2, "bad: line 3: ");
}

}  // namespace
}  // namespace flit::testing
