// The Prometheus page, and the HTTP server behind --metrics.

#include "flit/rpc/metrics.h"

#include <csignal>
#include <fstream>
#include <latch>

#include "flit/apps/harness/listening.h"
#include "flit/rpc/http/http_listener.h"
#include "flit/tests/apps/program_checks.h"
#include "flit/tests/rpc/support.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;
using namespace std::string_literals;

// Empty if promtool has nothing against the page.
std::string Complaints(const std::string& page) {
  const std::string path = ::testing::TempDir() + "/page";
  std::ofstream(path) << page;
  const auto promtool = StartProgram({"sh", "-c", R"(promtool check metrics <"$0")", path});
  const absl::Status status = promtool->Wait(kProgramPatience);
  return (status.ok() ? "" : status.ToString()) + promtool->output() + promtool->errors();
}

// On a busy machine, a shard may miss a scrape.
std::string PageWith(const Server& server, const std::string& text) {
  std::string page;
  for (int i = 0; i < 60 && page.find(text) == page.npos; ++i) page = FormatPrometheus(server);
  return page;
}

TEST(Metrics, PromtoolAcceptsOddMethodNamesFromEveryShard) {
  const std::vector<std::string> names = {"a.B/C",
                                          "a.B/C",
                                          "",
                                          "q\"\\\n} 1",
                                          "größe 🚀",
                                          "\0\t"s,
                                          "\xff\xc0\x80",
                                          "\xed\xa0\x80\xe2\x82"};
  const Server server = Must(Server::Start(
      {.threads = 2, .endpoint = {.method_stats = true}}, [&](Endpoint& endpoint, int) {
        std::vector<MethodDefinition> methods;
        for (MethodId id = 0; id < names.size(); ++id) {
          methods.push_back({id, names[id], kOnWorker, Echo});
        }
        EXPECT_EQ(endpoint.Register(std::move(methods)), absl::OkStatus());
      }));
  Endpoint client = Must(Endpoint::Create());
  Must(client.Connect(server.address(1)).CallBlocking(3, {}));

  const std::string page = PageWith(server, "{shard=\"0\"} 1\nflit_shard_up{shard=\"1\"} 1");
  EXPECT_EQ(Complaints(page), "");
  EXPECT_NE(Complaints(page + "flit_x{a=\"\xff\"} 1\n"), "") << "promtool can object";
  for (const char* line :
       {R"(flit_handler_runs_total{shard="0"} 0)", R"(flit_handler_runs_total{shard="1"} 1)",
        R"(_answered_total{shard="1",method="q\"\\\n} 1",method_id="3",code="OK"} 1)",
        R"(method="größe 🚀")", R"(method="2",method_id="2")"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
}

TEST(Metrics, CountOutcomesAndTimeHandlers) {
  sim::Network network = Must(sim::Network::Create());
  const sim::Host host = Must(network.AddHost("a"));
  Endpoint endpoint = Must(
      Endpoint::Create({.transport = host.transport(), .listen = "a:1", .method_stats = true}));
  endpoint.Handle(7, [&](Request request) -> Task<> {
    co_await endpoint.Sleep(3ms);
    if (request.text() == "fail") co_return std::move(request).Fail(absl::NotFoundError(""));
    std::move(request).Reply();
  });
  Session session = endpoint.Connect("a:1");
  Must(session.CallBlocking(7, {}));
  EXPECT_FALSE(session.CallBlocking(7, {}, {.timeout = 1ms}).ok());
  EXPECT_FALSE(session.CallBlocking(7, session.Copy("fail")).ok());

  const EndpointStats stats = endpoint.stats();
  const std::string page = FormatPrometheus({&stats, 1});
  for (const char* line : {R"(code="OK"} 1)", R"(code="CANCELLED"} 1)", R"(code="NOT_FOUND"} 1)",
                           R"(le="0.002048"} 0)", R"(le="0.004096"} 3)", R"(le="+Inf"} 3)",
                           R"(_sum{shard="0",method="7",method_id="7"} 0.009)",
                           R"(_started_total{shard="0",method="7",method_id="7"} 3)"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
}

TEST(Metrics, StuckShardIsReportedAndHidesNoOther) {
  std::latch release(1);
  const Server server = Must(Server::Start({.threads = 2}, {}));
  ASSERT_EQ(server.mailbox(0).Post([&] { release.wait(); }), absl::OkStatus());
  const std::string page = PageWith(server, R"(flit_pool_bytes{shard="1"})");
  release.count_down();
  EXPECT_THAT(page, HasSubstr("flit_shard_up{shard=\"0\"} 0\nflit_shard_up{shard=\"1\"} 1\n"));
  EXPECT_EQ(Complaints(page), "");
}

TEST(Metrics, MethodsAreNotTimedUnlessAskedFor) {
  const Server server =
      Must(Server::Start({}, [](Endpoint& endpoint, int) { endpoint.Handle(kEcho, Echo); }));
  const std::string page = FormatPrometheus(server);
  EXPECT_THAT(page, Not(HasSubstr("flit_method")));
  EXPECT_EQ(Complaints(page), "");
}

TEST(Metrics, ReadinessFollowsTheServer) {
  Server server = Must(Server::Start({}, {}));
  const HttpListener listener = Must(HttpListener::Start(":0", server));
  const auto ready = [&] {
    return OutputOf({"curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}",
                     "http://" + listener.address() + "/ready"});
  };
  EXPECT_EQ(ready(), "serving\n200");
  server.SetServing(false);
  EXPECT_EQ(ready(), "not serving\n503");
  server.SetServing(true);
  ASSERT_EQ(server.Shutdown(1min), absl::OkStatus());
  EXPECT_EQ(ready(), "not serving\n503");
}

TEST(Metrics, BenchServerServesThemOverHttp) {
  const auto server =
      StartProgram({kBench, "server", "--listen", "127.0.0.1:0", "--metrics", ":0"});
  const std::string address = Must(apps::AwaitListening(*server, kProgramPatience));
  const std::string& errors = server->errors();
  const size_t start = errors.find("http://") + 7;
  const std::string http = errors.substr(start, errors.find('/', start) - start);
  EXPECT_THAT(http, ::testing::StartsWith("127.0.0.1:"));
  OutputOf({kBench, "latency", "--connect", address, "--count", "100"});

  const auto get = [&](const std::string& path) {
    return OutputOf({"curl", "--silent", "--noproxy", "*", "http://" + http + path});
  };
  const std::string page = get("/metrics");
  EXPECT_EQ(Complaints(page), "");
  EXPECT_THAT(page, ::testing::ContainsRegex(R"(_count.shard="0",method="echo",[^ ]* 100)"));
  EXPECT_EQ(get("/"), "see /metrics and /ready\n");
  // Headers that are short one by one, and too much together.
  std::vector<std::string> greedy = {"curl",     "--silent",    "--noproxy",
                                     "*",        "--write-out", "%{http_code}",
                                     "--output", "/dev/null",   "http://" + http + "/metrics"};
  for (int i = 0; i < 40; ++i)
    greedy.insert(greedy.end(), {"--header", "Padding: " + std::string(1000, 'x')});
  const auto refused = StartProgram(greedy);
  refused->Wait(kProgramPatience).IgnoreError();  // The connection may be reset after the answer.
  EXPECT_THAT(refused->output(), ::testing::AnyOf("431", "000"));
  EXPECT_EQ(Complaints(get("/metrics")), "");

  const auto second =
      StartProgram({kBench, "server", "--listen", "127.0.0.1:0", "--metrics", http});
  EXPECT_FALSE(second->Wait(kProgramPatience).ok());
  EXPECT_THAT(second->errors(), HasSubstr(http + ": Address already in use"));
  server->Signal(SIGTERM);
  EXPECT_EQ(server->Wait(kProgramPatience), absl::OkStatus());
}

}  // namespace
}  // namespace flit::testing
