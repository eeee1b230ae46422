// Runs the plugin, and the programs that have typed services.

#include <gmock/gmock.h>

#include "flit/tests/apps/program_checks.h"
#include "flit/tests/effort.h"

namespace flit::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

std::string ErrorsOfPlugin(const std::string& option) {
  const auto protoc = StartProgram({"protoc", "--plugin=protoc-gen-flit=tests/rpc/protobuf/plugin",
                                    "--flit_out=" + option + ":" + ::testing::TempDir(),
                                    "tests/rpc/protobuf/streaming.proto"});
  EXPECT_FALSE(protoc->Wait(kProgramPatience).ok());
  return protoc->errors();
}

TEST(Plugin, RefusesAnUnknownOption) {
  EXPECT_THAT(ErrorsOfPlugin("mesages"), HasSubstr("unknown option \"mesages\""));
}

TEST(Example, GreetsInEachForm) {
  EXPECT_EQ(OutputOf({"apps/examples/typed/example-typed"}),
            "Hello, channel\nINVALID_ARGUMENT: who is there?\nHello, callback\nHello, coroutine\n");
}

TEST(Example, WatchesBehindATenantCheckAndLogsLatencies) {
  const auto example = StartProgram({"apps/examples/watch/example-watch"});
  ASSERT_EQ(example->Wait(kProgramPatience), absl::OkStatus());
  EXPECT_EQ(example->output(),
            "the call names no tenant\nimported 2\nwatched colour = navy\nwatched size = 12\n"
            "looked up size = 12\n");
  for (const char* line : {"Watch: UNAUTHENTICATED", "Import: OK after", "Watch: CANCELLED"})
    EXPECT_THAT(example->errors(), HasSubstr(std::string("demo.Settings.") + line));
}

TEST(StreamBench, MeasuresFlowsPushesAndIdleStreams) {
  const auto run = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"apps/bench/flit-bench", "stream", "--duration=60ms", "--json"});
    return apps::Report::FromJson(OutputOf(words)).value();
  };
  for (const char* size : {"--size=32", "--size=1MiB"}) {
    for (const char* direction : {"--direction=request", "--direction=response"})
      EXPECT_GT(run({size, direction}).Number("ratio_to_calls").value_or(0), 0);
  }
  EXPECT_GT(run({"--measure=push"}).Number("round_trip_us").value_or(0), 0);
  const apps::Report idle = run({"--measure=idle"});
  EXPECT_EQ(idle.Count("streams"), 100'000);
  // The sanitizers' allocators add to every object.
  if (kSanitized) return;
  EXPECT_LT(idle.Number("client_bytes_each").value(), 1024);
  EXPECT_LT(idle.Number("server_bytes_each").value(), 1024);
}

TEST(ApiBench, ReportsBothRatios) {
  for (const char* transport : {"udp", "dpdk"}) {
    const std::string json = OutputOf(
        {"apps/bench/flit-bench", "api", "--duration=60ms", "--json", "--transport", transport});
    EXPECT_THAT(json, ContainsRegex(R"("typed":\{"completed":[1-9][^}]*"ratio_to_raw":[0-9])"));
    EXPECT_THAT(json, ContainsRegex(R"("coroutine":\{"completed":[1-9][^}]*"ratio_to_raw":[0-9])"));
  }
}

}  // namespace
}  // namespace flit::testing
