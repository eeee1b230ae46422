// The real programs, run as a user would run them.

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/str_split.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/harness/listening.h"
#include "flit/rpc/server.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::apps {
namespace {

using namespace std::chrono_literals;
using flit::testing::Finish;
using flit::testing::kBench;
using flit::testing::Process;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Duration kPatience = 60s;

Process Start(const std::string& arguments, const std::string& program = kBench) {
  std::vector<std::string> command = absl::StrSplit(arguments, ' ', absl::SkipEmpty());
  command.insert(command.begin(), program);
  return ChildProcess::Start(command).value();
}

Report ReportOf(const ChildProcess& process) {
  const absl::StatusOr<Report> report = Report::FromJson(process.output());
  EXPECT_TRUE(report.ok()) << process.output() << process.errors();
  return report.value_or(Report());
}

// Runs a benchmark that must succeed.
Report Bench(const std::string& arguments) {
  SCOPED_TRACE(arguments);
  const Process process = Finish(Start(arguments + " --json"));
  EXPECT_EQ(process->exit_status(), 0);
  EXPECT_EQ(process->errors(), "");
  return ReportOf(*process);
}

void ExpectAllServedOnce(const Report& report, uint64_t calls) {
  SCOPED_TRACE(report.ToJson());
  EXPECT_EQ(report.Count("completed"), calls);
  EXPECT_EQ(report.Count("handler_runs"), calls);
  EXPECT_EQ(report.Count("failed"), 0u);
  EXPECT_EQ(report.Count("corrupt"), 0u);
}

void ExpectOneLineError(const ChildProcess& process, int exit_status, const std::string& cause) {
  EXPECT_EQ(process.exit_status(), exit_status) << process.errors();
  EXPECT_THAT(process.errors(), HasSubstr(cause));
  EXPECT_EQ(std::ranges::count(process.errors(), '\n'), 1) << process.errors();
}

Process ExpectRefusal(const std::string& arguments, int exit_status, const std::string& cause) {
  SCOPED_TRACE(arguments);
  Process process = Finish(Start(arguments));
  ExpectOneLineError(*process, exit_status, cause);
  return process;
}

template <typename Condition>
bool Eventually(Condition condition) {
  const Instant deadline = Instant::clock::now() + kPatience;
  while (!condition()) {
    if (Instant::clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

// The value of a line of /proc/PID/status; empty if the process is gone.
std::string ProcessStatus(pid_t pid, const std::string& name) {
  std::ifstream file("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + ":\t")) return line.substr(name.size() + 2);
  }
  return "";
}

// Waits until a benchmark's own server is serving, and gives its process id.
pid_t AwaitOwnServer(const ChildProcess& client) {
  const std::string pid = std::to_string(client.pid());
  pid_t server = 0;
  EXPECT_TRUE(Eventually([&] {
    std::ifstream("/proc/" + pid + "/task/" + pid + "/children") >> server;
    return server != 0 && std::atoi(ProcessStatus(server, "Threads").c_str()) > 1;
  }));
  return server;
}

class BenchServer {
 public:
  explicit BenchServer(const std::string& flags)
      : process_(Start("server --json --listen 127.0.0.1:0 " + flags)),
        address_(AwaitListening(*process_, kPatience).value()) {}

  const std::string& address() const { return address_; }

  Report Stop(int signal) {
    process_->Signal(signal);
    EXPECT_EQ(process_->Wait(kPatience), absl::OkStatus());
    return ReportOf(*process_);
  }

 private:
  Process process_;
  std::string address_;
};

// A loopback port that is ours, and on which nothing answers.
class SilentPort {
 public:
  SilentPort() {
    sockaddr_in bound = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(bound);
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&bound), length), 0);
    EXPECT_EQ(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &length), 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(bound.sin_port));
  }

  const std::string& address() const { return address_; }

 private:
  internal::UniqueFd socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::string address_;
};

class TransportTest : public ::testing::TestWithParam<std::string> {
 protected:
  std::string Flag() const { return " --transport " + GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(, TransportTest, ::testing::Values("udp", "shm", "dpdk"),
                         [](const auto& test) { return test.param; });

TEST_P(TransportTest, LatencyWithFloor) {
  const Report report = Bench("latency --count 200 --floor --verify" + Flag());
  ExpectAllServedOnce(report, 200);
  for (const std::string prefix : {"", "floor."}) {
    EXPECT_GT(report.Number(prefix + "p50_us"), 0);
    EXPECT_GE(report.Number(prefix + "p99_us"), report.Number(prefix + "p50_us"));
    EXPECT_GE(report.Number(prefix + "p999_us"), report.Number(prefix + "p99_us"));
  }
  EXPECT_GT(report.Number("ratio_to_floor"), 0);
}

TEST_P(TransportTest, RateWithFloors) {
  const Report report = Bench("rate --duration 200ms --sessions 3 --floor --verify" + Flag());
  ExpectAllServedOnce(report, report.Count("completed").value_or(0));
  for (const char* key : {"calls_per_s", "floor.calls_per_s", "unbatched.calls_per_s",
                          "ratio_to_floor", "ratio_to_unbatched"}) {
    EXPECT_GT(report.Number(key), 0) << key;
  }
  EXPECT_LE(report.Number("ratio_to_floor_p10"), report.Number("ratio_to_floor"));
  EXPECT_GE(report.Number("ratio_to_floor_p90"), report.Number("ratio_to_floor"));
}

TEST_P(TransportTest, BandwidthWithFloor) {
  for (const std::string flags : {"request", "response --verify"}) {
    const Report report = Bench("bandwidth --count 3 --floor --direction " + flags + Flag());
    ExpectAllServedOnce(report, 3);
    EXPECT_EQ(report.Count("size"), 8u << 20);
    for (const char* key : {"gbps", "floor.gbps", "ratio_to_floor"}) {
      EXPECT_GT(report.Number(key), 0) << key;
    }
  }
}

TEST_P(TransportTest, BulkMovesEveryByteThroughHandles) {
  for (const std::string direction : {"request", "response"}) {
    const Report report =
        Bench("bandwidth --bulk --verify --count 6 --size 1MB --drop 0.01 --direction " +
              direction + Flag());
    ExpectAllServedOnce(report, 6);
    EXPECT_EQ(report.Count("bulk_bytes"), 6'000'000U);
  }
}

TEST_P(TransportTest, EveryCallRunsOnceThroughLoss) {
  for (const auto& [run, calls] : {std::pair{"latency", 300u},
                                   {"rate --size 1000", 10'000u},
                                   {"bandwidth --size 1MB --direction request", 30u},
                                   {"bandwidth --size 1MB --direction response", 30u}}) {
    const Report report =
        Bench(run + Flag() + " --verify --drop 0.05 --count " + std::to_string(calls));
    ExpectAllServedOnce(report, calls);
    EXPECT_GT(report.Count("retransmits"), 0u) << run;
  }
}

TEST_P(TransportTest, SeparateServerServesOneClientAfterAnother) {
  BenchServer server("--floor" + Flag());
  const std::string connect = " --connect " + server.address() + Flag();
  EXPECT_GT(Bench("rate --count 1000 --floor" + connect).Number("ratio_to_floor"), 0);
  EXPECT_GT(Bench("latency --count 20 --floor" + connect).Number("ratio_to_floor"), 0);
  EXPECT_EQ(server.Stop(SIGINT).Count("handler_runs"), 1020u);
}

TEST_P(TransportTest, ServerRefusesWhatItCannotDoAndCarriesOn) {
  BenchServer server("--max-message 1MiB --threads 2" + Flag());
  const std::string connect = " --connect " + server.address() + Flag();
  ExpectRefusal("server --listen " + server.address() + Flag(), 1, "in use");
  ExpectRefusal("latency --floor" + connect, 1, "offers no floor");
  ExpectRefusal("bandwidth --size 2MiB --count 1000000" + connect, 1, "max_message_bytes");
  EXPECT_EQ(Bench("latency --count 5" + connect).Count("completed"), 5u);
  EXPECT_EQ(server.Stop(SIGTERM).Count("handler_runs"), 5u);
}

TEST_P(TransportTest, SessionsStayOpenAndAreMeasured) {
  const Report report =
      Bench("sessions --sessions 5000 --duration 200ms --transport " + GetParam());
  SCOPED_TRACE(report.ToJson());
  EXPECT_EQ(report.Count("sessions"), 5000u);
  EXPECT_EQ(report.Count("server_sessions"), 5001u);
  // No upper bound, because a sanitizer's own memory is resident too.
  EXPECT_GT(report.Number("server_bytes_per_session"), 0);
  EXPECT_GT(report.Number("client_bytes_per_session"), 0);
  EXPECT_GT(report.Number("connect_s"), 0);
  EXPECT_GT(report.Number("no_idle_sessions.calls_per_s"), 0);
  const std::optional<double> ratio = report.Number("ratio_to_no_idle_sessions");
  EXPECT_GT(ratio, 0);
  EXPECT_LE(report.Number("ratio_to_no_idle_sessions_p10"), ratio);
  EXPECT_GE(report.Number("ratio_to_no_idle_sessions_p90"), ratio);
}

TEST_P(TransportTest, FactorsComparesEveryVariantWithTheDefault) {
  const std::string factors = "factors --duration 1ms" + Flag();
  const Report report = Bench(factors);
  for (const std::string name :
       {"batched_timestamps", "timely_bypass", "pacer_bypass", "preallocated_replies",
        "in_place_requests", "packet_sharing", "congestion_control"}) {
    EXPECT_GT(report.Number("no_" + name + ".ratio_to_default"), 0) << name;
  }
  for (const std::string disturb : {"client-pauses", "server-pauses", "slow-handler"}) {
    EXPECT_GT(Bench(factors + " --workload response --only with_loss --disturb " + disturb)
                  .Number("with_loss.gbps"),
              0);
  }
}

TEST(Bench, IncastSaysThatItIsSimulatedAndPlotsUnderAnyFileName) {
  const std::string plot = ::testing::TempDir() + "`false`'|.svg";
  const Report report = Bench("incast --senders 3 --duration 3ms --plot " + plot);
  EXPECT_EQ(report.Text("network"), "simulated");
  for (const char* key : {"link_utilization", "rtt_p50_us", "rtt_p99_us", "fairness"}) {
    EXPECT_GT(report.Number(key), 0) << key;
  }
  EXPECT_EQ(report.Count("drops"), 0u);
  std::string picture;
  std::getline(std::ifstream(plot), picture, '\0');
  EXPECT_THAT(picture, HasSubstr("Simulated: 3 senders"));
  ExpectRefusal("incast --duration 1ms --plot /no/such/folder/x.svg", 1, "/no/such/folder/x.svg");
  ExpectRefusal("incast --packet 10", 2, "--packet");
}

TEST(Bench, TakesExtremeSizesAndWindows) {
  ExpectAllServedOnce(Bench("latency --size 0 --count 1 --verify --floor"), 1);
  ExpectAllServedOnce(Bench("latency --size 200KB --count 5 --verify --floor"), 5);
  ExpectAllServedOnce(Bench("rate --window 20000 --count 50000 --verify --floor"), 50'000);
  ExpectAllServedOnce(Bench("bandwidth --size 3 --count 5 --verify"), 5);
  ExpectAllServedOnce(Bench("bandwidth --size 65MiB --count 1 --direction response"), 1);
}

TEST(Bench, RailsShareTheBytesAndTheirFlagsAreChecked) {
  const Report report = Bench("bandwidth --rails 2 --rail 127.0.0.2:0 --verify --count 20");
  ExpectAllServedOnce(report, 20);
  EXPECT_EQ(report.Count("bulk_bytes"), 0U);
  EXPECT_GT(report.Count("rail_bytes.0"), 0U);
  EXPECT_GT(report.Count("rail_bytes.1"), 0U);
  ExpectRefusal("bandwidth --rails 2 --floor", 2, "one rail");
  ExpectRefusal("bandwidth --rail 127.0.0.2:0", 2, "--rail needs");
  ExpectRefusal("bandwidth --rails 2 --rail nonsense", 2, "nonsense");
  ExpectRefusal("bandwidth --connect 127.0.0.1:1,", 2, "HOST:PORT");
  ExpectRefusal("bandwidth --ud-only", 2, "--transport verbs");
}

TEST(Bench, MtuBoundsThePackets) {
  const Report report = Bench("bandwidth --transport dpdk --mtu 1280 --size 1MB --count 5 --floor");
  ExpectAllServedOnce(report, 5);
  EXPECT_LE(report.Count("packet_bytes").value(), 1280u - 28);
}

TEST(Bench, WorksOnOneCpu) {
  const std::vector<int> cpus = AllowedCpus();
  ASSERT_TRUE(RunOnCpus({cpus.data(), 1}).ok());
  ExpectAllServedOnce(Bench("latency --count 200 --floor"), 200);
  ExpectAllServedOnce(Bench("rate --count 2000 --floor --transport dpdk"), 2000);
  ASSERT_TRUE(RunOnCpus(cpus).ok());
}

TEST(Bench, TourVisitsBothTransports) {
  const Report report = Bench("tour --duration 20ms");
  for (const char* key : {"udp.latency.p50_us", "udp.bandwidth.floor.gbps", "dpdk.rate.calls_per_s",
                          "dpdk.bandwidth.ratio_to_floor"}) {
    EXPECT_GT(report.Number(key), 0) << key;
  }
  const Process table = Finish(Start("tour --duration 20ms --transport udp"));
  EXPECT_EQ(table->exit_status(), 0);
  EXPECT_THAT(table->output(), HasSubstr("Gb/s"));
  EXPECT_THAT(table->output(), Not(HasSubstr("memif")));
}

TEST(Bench, VerifyCatchesAServerThatDamagesOneByte) {
  const absl::StatusOr<Server> server = Server::Start({}, [](Endpoint& endpoint, int) {
    endpoint.Handle(bench::kEcho, [calls = 0](Request request) mutable {
      MsgBuf reply = request.Copy(request.body());
      if (++calls == 7) reply.data()[reply.size() - 1] ^= std::byte{1};
      std::move(request).Reply(std::move(reply));
    });
  });
  ASSERT_TRUE(server.ok()) << server.status();
  const std::string connect = " --json --count 20 --connect " + server->address();
  const Report report = ReportOf(*ExpectRefusal("latency --verify" + connect, 1, "corrupt"));
  EXPECT_EQ(report.Count("completed"), 20u);
  EXPECT_EQ(report.Count("corrupt"), 1u);
  ExpectRefusal("bandwidth --size 1" + connect, 1, "UNIMPLEMENTED");
}

TEST(Check, PassesEveryStepAgainstTheServer) {
  BenchServer server("");
  const Report report =
      Bench("check --step-time 200ms --timeout 60s --connect " + server.address());
  SCOPED_TRACE(report.ToJson());
  for (const std::string step :
       {"sizes", "large", "bulk", "load", "loss", "cancellation", "waking"}) {
    EXPECT_EQ(report.Text(step + ".result"), "passed");
    EXPECT_GT(report.Count(step + ".calls"), 0U);
  }
  EXPECT_GT(report.Count("sizes.calls"), report.Count("sizes.packet_bytes").value_or(1 << 20) / 8);
  EXPECT_GT(report.Count("loss.retransmits"), 0U);
  EXPECT_GT(report.Count("cancellation.cancelled"), 0U);
}

TEST(Check, NamesTheOneSizeThatIsDamagedAndAServerThatIsAbsent) {
  const absl::StatusOr<Server> server = Server::Start({}, [](Endpoint& endpoint, int) {
    endpoint.Handle(bench::kEcho, [](Request request) {
      MsgBuf reply = request.Copy(request.body());
      if (reply.size() == 1234) reply.data()[617] ^= std::byte{1};
      std::move(request).Reply(std::move(reply));
    });
  });
  ASSERT_TRUE(server.ok()) << server.status();
  const Report report = ReportOf(*ExpectRefusal("check --json --connect " + server->address(), 1,
                                                "an echo of 1234 bytes arrived with wrong bytes"));
  EXPECT_EQ(report.Text("result"), "failed");
  const SilentPort port;
  ExpectRefusal("check --timeout 100ms --connect " + port.address(), 1, port.address());
  ExpectRefusal("check", 2, "--connect");
}

TEST(Bench, AbsentServerEndsTheRunAfterOneWindow) {
  const SilentPort port;
  const std::string run =
      "rate --json --count 1000000000 --timeout 100ms --connect " + port.address();
  const Report report = ReportOf(*ExpectRefusal(run, 1, port.address()));
  EXPECT_EQ(report.Count("completed"), 0u);
  EXPECT_EQ(report.Count("failed"), 64u);
  ExpectRefusal(run + " --floor", 1, "floor");
  ExpectRefusal("latency --transport dpdk --connect 127.0.0.1:0", 1, "no memif server");
}

TEST(Bench, WrongUseIsOneLineAndStatusTwo) {
  ExpectRefusal("", 2, "subcommand");
  ExpectRefusal("speed", 2, "speed");
  ExpectRefusal("latency --window 4", 2, "--window");
  ExpectRefusal("latency --size", 2, "--size");
  ExpectRefusal("latency --size -1", 2, "negative");
  ExpectRefusal("latency --size 4\nKiB", 2, "'4\\x0aKiB' is not a size");
  ExpectRefusal("bandwidth --size 2GiB", 2, "over the limit of 1GiB");
  ExpectRefusal("bandwidth --direction up", 2, "request, response");
  ExpectRefusal("rate --window 0", 2, "--window");
  ExpectRefusal("rate --count 5 --duration 1s", 2, "excludes");
  ExpectRefusal("rate --drop 2", 2, "probability");
  ExpectRefusal("rate --connect 127.0.0.1", 2, "--connect");
  ExpectRefusal("rate --mtu 1500", 2, "--transport dpdk");
  ExpectRefusal("server --listen 127.0.0.1:65536", 2, "--listen");
}

TEST(Bench, MissingDeviceIsNamed) {
  ExpectRefusal("latency --verbs-port 1", 2, "--transport verbs");
  ExpectRefusal("latency --transport verbs --verbs-mtu 1500", 2, "512, 1024, 2048 or 4096");
  ExpectRefusal("latency --transport verbs --verbs-device absent0", 1, "no RDMA device");
  const std::vector<std::string> command = {kBench,
                                            "server",
                                            "--transport=dpdk",
                                            "--dpdk-port=net_absent0",
                                            "--dpdk-address=10.0.0.1/24",
                                            "--dpdk-eal",
                                            "--no-pci --no-telemetry --no-huge --no-shconf"};
  ExpectOneLineError(*Finish(ChildProcess::Start(command).value()), 1, "net_absent0");
}

TEST(Bench, HelpAndVersion) {
  for (const auto& [arguments, expected] : {std::pair{"--help", "bandwidth"},
                                            {"rate --help", "--window N(=64| \\[64])"},
                                            {"--version", "flit-bench "}}) {
    const Process process = Finish(Start(arguments));
    EXPECT_EQ(process->exit_status(), 0);
    EXPECT_THAT(process->output(), ::testing::ContainsRegex(expected));
  }
}

TEST(Bench, InterruptStopsTheRunAndItsServer) {
  Process client = Start("rate --duration 50s --floor");
  const pid_t server = AwaitOwnServer(*client);
  client->Signal(SIGINT);
  ExpectOneLineError(*Finish(std::move(client)), 1, "interrupted");
  EXPECT_EQ(ProcessStatus(server, "State"), "");
}

TEST(Bench, OwnServerDiesWithAKilledClient) {
  const Process client = Start("rate --duration 50s");
  const pid_t server = AwaitOwnServer(*client);
  client->Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] {
    const std::string state = ProcessStatus(server, "State");
    return state.empty() || state.starts_with('Z');
  }));
}

TEST(Bench, OwnServersDeathIsReported) {
  Process client = Start("rate --duration 50s");
  const pid_t server = AwaitOwnServer(*client);
  ASSERT_GT(server, 0);
  kill(server, SIGKILL);
  ExpectOneLineError(*Finish(std::move(client)), 1, "the server process died of signal 9");
}

TEST(Bench, ComparesErpcsApiWithFlitsOwn) {
  for (const std::string transport : {"udp", "dpdk"}) {
    const Report report = Bench("erpc --slices 2 --slice-calls 500 --transport " + transport);
    EXPECT_GT(report.Number("ratio_to_native").value_or(0), 0) << transport;
  }
}

TEST(Hello, ClientIsGreeted) {
  const Process server = Start("127.0.0.1:0", "apps/hello/hello-server");
  const std::string address = AwaitListening(*server, kPatience).value();
  const Process client = Finish(Start(address + " Ada", "apps/hello/hello-client"));
  EXPECT_EQ(client->exit_status(), 0) << client->errors();
  EXPECT_EQ(client->output(), "Hello, Ada!\n");
  ExpectOneLineError(*Finish(Start(address, "apps/hello/hello-server")), 1, "in use");
  ExpectOneLineError(*Finish(Start("nonsense", "apps/hello/hello-client")), 1, "nonsense");
}

}  // namespace
}  // namespace flit::apps
