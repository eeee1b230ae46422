// Holds the instructions of a small call to a budget.
#include <gtest/gtest.h>

#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

constexpr uint64_t kCalls = 32'768;
// A budget with more room than this would let a gain be lost again unnoticed.
constexpr double kLeastShareUsed = 0.85;

struct Budget {
  const char* name;
  const char* transport;
  int window;
  int sessions;
  double instructions;  // In user space, of client and server together.
};

// docs/performance.md states them too.
constexpr Budget kBudgets[] = {
    {"UdpOneInFlight", "udp", 1, 1, 3900},        {"UdpManyInFlight", "udp", 64, 1, 1420},
    {"MemifOneInFlight", "memif", 1, 1, 5600},    {"MemifManyInFlight", "memif", 64, 1, 1500},
    {"MemifManySessions", "memif", 64, 64, 3900},
};

class BudgetTest : public DirectoryTest, public ::testing::WithParamInterface<Budget> {
 protected:
  double InstructionsPerCall(const Budget& budget) const {
    Succeeds(StartProgram({"valgrind", "--tool=callgrind", "--toggle-collect=*CountedCalls*",
                           "--callgrind-out-file=" + PathOf("profile"), "tests/cost/small-calls",
                           budget.transport, absl::StrCat(budget.window),
                           absl::StrCat(budget.sessions), absl::StrCat(kCalls)}));
    const std::string profile = ReadFile(PathOf("profile"));
    const std::string label = "\ntotals: ";
    const size_t totals = profile.rfind(label);
    if (totals == std::string::npos) return 0;
    return std::stod(profile.substr(totals + label.size())) / kCalls;
  }
};

TEST_P(BudgetTest, SmallCallStaysWithinItsInstructions) {
  const double counted = InstructionsPerCall(GetParam());
  std::printf("%.0f instructions a call, of %.0f\n", counted, GetParam().instructions);
  EXPECT_LE(counted, GetParam().instructions);
  EXPECT_GE(counted, kLeastShareUsed * GetParam().instructions) << "lower the budget";
}

INSTANTIATE_TEST_SUITE_P(Calls, BudgetTest, ::testing::ValuesIn(kBudgets),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace flit::testing
