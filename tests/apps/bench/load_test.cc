// flit-bench's open loop, and its sweeps.

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_split.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/arrivals.h"
#include "flit/rpc/server.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using ::testing::HasSubstr;

Process Bench(const std::string& arguments, const Words& more = {}) {
  return StartProgram(Words{kBench} + absl::StrSplit(arguments, ' ') + more);
}

json JsonOf(const std::string& arguments, const Words& more = {}) {
  return json::parse(Succeeds(Bench(arguments + " --json", more)));
}

// Answers each echo after `delay`, and serves others meanwhile.
Server SlowServer(Duration delay) {
  return Server::Start({.listen = "127.0.0.1:0"},
                       [delay](Endpoint& endpoint, int) {
                         endpoint.Handle(bench::kEcho, [&endpoint, delay](Request request) {
                           endpoint.RunAfter(delay, [request = std::move(request)]() mutable {
                             MsgBuf reply = request.Copy(request.body());
                             std::move(request).Reply(std::move(reply));
                           });
                         });
                       })
      .value();
}

TEST(Arrivals, EvenOnesKeepTheirRateThoughTheGapIsNoWholeNanosecond) {
  bench::Arrivals arrivals(300'000'000, /*evenly=*/true, 0);
  EXPECT_EQ(arrivals.CountBefore(1ms), 300'000u);
  for (int i = 0; i < 300'000; ++i) arrivals.Advance();
  EXPECT_NEAR(arrivals.due().count(), 1'000'001, 1);
  EXPECT_EQ(arrivals.CountBefore(999us), 0u);
}

TEST(Arrivals, PoissonGapsAreExponential) {
  constexpr uint64_t kSeed = 12;
  constexpr int kCalls = 100'000;
  SCOPED_TRACE("seed " + std::to_string(kSeed));
  bench::Arrivals arrivals(1000, /*evenly=*/false, kSeed);
  int above_the_mean = 0;
  for (int i = 0; i < kCalls; ++i) {
    const Duration before = arrivals.due();
    arrivals.Advance();
    above_the_mean += arrivals.due() - before > 1ms;
  }
  EXPECT_NEAR(arrivals.due() / 1ms, kCalls, 0.02 * kCalls);
  EXPECT_NEAR(above_the_mean, kCalls * std::exp(-1), 0.01 * kCalls);
}

TEST(Load, MakesTheCallsThatFallDueAndNoOthers) {
  const json report = JsonOf("load --rate 100 --arrivals even --duration 2s --verify");
  // The warm-up's ten are lost only if the process is held up for 200 ms.
  EXPECT_THAT(report["completed"].get<int>(),
              ::testing::AllOf(::testing::Ge(190), ::testing::Le(200)));
  EXPECT_EQ(report["handler_runs"], report["completed"]);
  EXPECT_EQ(report["offered_per_s"], 100);
  EXPECT_EQ(report["unsent"], 0);
  EXPECT_LE(report["calls_per_s"], 100);
  EXPECT_LE(report["p50_us"], report["p99_us"]);
}

TEST(Load, DoesNotWaitForReplies) {
  const Server server = SlowServer(1s);
  const json report =
      JsonOf("load --rate 100 --arrivals even --duration 1s --sleep --connect " + server.address());
  EXPECT_GE(report["completed"], 90);
  EXPECT_GE(report["p50_us"], 990'000);
}

TEST(Load, CountsTheWaitForRoomInTheWindow) {
  const Server server = SlowServer(10ms);
  const json report =
      JsonOf("load --rate 130 --arrivals even --window 1 --duration 1s --sleep --connect " +
             server.address());
  // A closed loop would report 10 ms.
  EXPECT_GE(report["p50_us"], 100'000);
}

TEST(Load, GivesNoPercentileThatFallsAmongUnsentCalls) {
  const Server server = SlowServer(10ms);
  const json report =
      JsonOf("load --rate 1000 --window 1 --duration 500ms --sleep --connect " + server.address());
  EXPECT_FALSE(report.contains("p50_us") || report.contains("p99_us"));
  EXPECT_GE(report["unsent"], 200);
  EXPECT_LE(report["calls_per_s"], 100);
}

TEST(Load, RefusesBadFlags) {
  Fails(Bench("load"), 2, "--rate is required");
  Fails(Bench("load --rate 0"), 2, "less than 1");
  Fails(Bench("load --rate 5 --arrivals bursty"), 2, "'bursty' is not one of poisson, even");
}

using Sweep = DirectoryTest;

TEST_F(Sweep, GivesTheSamePointsAsJsonAndCsvAndDrawsThem) {
  const std::string csv = PathOf("a b.csv");
  const std::string plot = PathOf("it's `false` $(x).svg");
  const json report = JsonOf("sweep --sizes 0,3KiB --windows 8,1 --duration 20ms --verify",
                             {"--csv", csv, "--plot", plot});
  const Words lines = absl::StrSplit(ReadFile(csv), '\n', absl::SkipEmpty());
  ASSERT_EQ(lines.size(), 5u);
  ASSERT_EQ(report["points"].size(), 4u);
  const Words columns = absl::StrSplit(lines[0], ',');
  for (size_t row = 0; row < 4; ++row) {
    const json& point = report["points"][row];
    EXPECT_EQ(point["size"], row < 2 ? 0 : 3072);
    EXPECT_EQ(point["window"], row % 2 == 0 ? 8 : 1);
    EXPECT_GT(point["p50_us"], 0);
    const Words fields = absl::StrSplit(lines[row + 1], ',');
    ASSERT_EQ(fields.size(), point.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const double exact = point[columns[i]];
      EXPECT_NEAR(std::stod(fields[i]), exact, exact / 1000) << columns[i];
    }
  }
  EXPECT_THAT(ReadFile(plot), HasSubstr("8 in flight"));
  EXPECT_THAT(ReadFile(plot), HasSubstr("</svg>"));
}

TEST_F(Sweep, CoversEachDirectionOnEachTransport) {
  for (const std::string flags : {"--direction request", "--direction response --transport dpdk"}) {
    const std::string table =
        Succeeds(Bench("sweep --sizes 1,100KB --windows 1,4 --duration 10ms --verify " + flags));
    EXPECT_EQ(CountLines(table), 5u) << table;
    EXPECT_THAT(table, ::testing::ContainsRegex("100KB +4 "));
  }
}

TEST_F(Sweep, OverRatesIsAnOpenLoop) {
  const json report =
      JsonOf("sweep --rates 100,200 --arrivals even --duration 1s", {"--plot", PathOf("load.svg")});
  ASSERT_EQ(report["points"].size(), 2u);
  EXPECT_EQ(report["points"][1]["offered_per_s"], 200);
  EXPECT_LE(report["points"][1]["completed"], 200);
  EXPECT_THAT(ReadFile(PathOf("load.svg")), HasSubstr("Calls offered a second"));
}

TEST_F(Sweep, LeavesOutPointsWithOverAGibibyteInFlight) {
  const json report = JsonOf("sweep --sizes 1MiB --windows 1025,1 --duration 10ms");
  ASSERT_EQ(report["points"].size(), 1u);
  EXPECT_EQ(report["points"][0]["window"], 1);
  Fails(Bench("sweep --sizes 1MiB --windows 1025"), 2, "over the limit of 1GiB in flight");
}

TEST_F(Sweep, KeepsItsFinishedPointsWhenInterrupted) {
  Process sweep = Bench("sweep --duration 300ms", {"--csv", PathOf("points.csv")});
  ASSERT_TRUE(AwaitLines(*sweep, 3));
  sweep->Signal(SIGINT);
  sweep = Finish(std::move(sweep));
  EXPECT_EQ(sweep->exit_status(), 1);
  EXPECT_EQ(sweep->errors(), "flit-bench: interrupted\n");
  EXPECT_EQ(CountLines(ReadFile(PathOf("points.csv"))), CountLines(sweep->output()));
}

TEST_F(Sweep, StopsAfterOnePointIfItCannotWrite) {
  for (const char* flag : {"--csv", "--plot"}) {
    const Process sweep = Finish(Bench("sweep --duration 10ms", {flag, PathOf("no/such/file")}));
    EXPECT_EQ(sweep->exit_status(), 1);
    EXPECT_THAT(sweep->errors(), HasSubstr("cannot write " + PathOf("no/such/file")));
    EXPECT_EQ(CountLines(sweep->output()), 2u);
  }
}

TEST_F(Sweep, OverSessionsCountsPacketsAndDrawsTheRate) {
  const json report = JsonOf("sweep --sessions 64,200,64 --duration 30ms", {"--plot", PathOf("p")});
  ASSERT_EQ(report["points"].size(), 3u);
  EXPECT_EQ(report["points"][1]["sessions"], 200);
  EXPECT_GE(report["points"][1]["packets_per_call"], 2);
  EXPECT_THAT(ReadFile(PathOf("p")), HasSubstr("Sessions"));
}

TEST(ManyHosts, EachSessionHasAnAddressOfItsOwn) {
  std::set<std::string> hosts;
  Server server = Server::Start({.listen = "127.0.0.1:0"}, [&](Endpoint& endpoint, int) {
                    endpoint.Handle(bench::kEcho, [&](Request request) {
                      const std::string& address = request.peer().address;
                      hosts.insert(address.substr(0, address.find(':')));
                      MsgBuf reply = request.Copy(request.body());
                      std::move(request).Reply(std::move(reply));
                    });
                  }).value();
  EXPECT_EQ(JsonOf("rate --sessions 300 --many-hosts --count 900 --connect " +
                   server.address())["completed"],
            900);
  EXPECT_EQ(server.Shutdown(std::chrono::seconds(1)), absl::OkStatus());
  EXPECT_EQ(hosts.size(), 300u);
  Fails(Bench("rate --many-hosts --transport dpdk"), 2, "is for UDP");
  Fails(Bench("rate --many-hosts --connect [::1]:9"), 2, "an IPv4 loopback address");
}

TEST_F(Sweep, RefusesBadLists) {
  Fails(Bench("sweep --sessions 1,2 --windows 1,2"), 2, "need one window");
  Fails(Bench("sweep --sizes 1,,2"), 2, "--sizes: '' is not a size");
  Fails(Bench("sweep --sizes 2GiB"), 2, "'2GiB' is not from 0 to");
  Fails(Bench("sweep --windows 4,0"), 2, "'0' is not from 1 to");
  Fails(Bench("sweep --windows 4 --rates 5"), 2, "excludes");
  Fails(Bench("sweep --csv x --plot ./x"), 2, "the same file");
  Fails(Bench("sweep --arrivals even"), 2, "needs --rates");
}

}  // namespace
}  // namespace flit::testing
