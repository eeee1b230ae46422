// Runs the plugin, and the programs that have typed services.

#include <gmock/gmock.h>

#include "flit/tests/apps/program_checks.h"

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
