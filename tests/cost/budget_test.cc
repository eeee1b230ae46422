// Holds the instructions and cache misses of a small call to a budget.
#include <gtest/gtest.h>

#include <cstdio>
#include <map>
#include <sstream>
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
  // Of data, in a simulated cache of 1 MiB that ignores prefetches. Zero: not counted.
  double cache_misses = 0;
};

// docs/performance.md states them too.
constexpr Budget kBudgets[] = {
    {"UdpOneInFlight", "udp", 1, 1, 3150},
    {"UdpManyInFlight", "udp", 64, 1, 900},
    {"MemifOneInFlight", "memif", 1, 1, 4650},
    {"MemifManyInFlight", "memif", 64, 1, 950},
    {"MemifManySessions", "memif", 64, 64, 2750},
    {"MemifColdSessions", "memif", 64, 6400, 2950, 45},
};

class BudgetTest : public DirectoryTest, public ::testing::WithParamInterface<Budget> {
 protected:
  // Each of callgrind's counts, by its name, for one call.
  std::map<std::string, double> CountPerCall(const Budget& budget) const {
    Succeeds(StartProgram({"valgrind", "--tool=callgrind", "--toggle-collect=*CountedCalls*",
                           budget.cache_misses != 0 ? "--cache-sim=yes" : "--cache-sim=no",
                           "--I1=32768,8,64", "--D1=32768,8,64", "--LL=1048576,16,64",
                           "--callgrind-out-file=" + PathOf("profile"), "tests/cost/small-calls",
                           budget.transport, absl::StrCat(budget.window),
                           absl::StrCat(budget.sessions), absl::StrCat(kCalls)}));
    const std::string profile = ReadFile(PathOf("profile"));
    const auto line = [&](const std::string& label) {
      const size_t start = profile.rfind(label) + label.size();
      return std::istringstream(profile.substr(start, profile.find('\n', start) - start));
    };
    std::istringstream names = line("\nevents: "), totals = line("\ntotals: ");
    std::map<std::string, double> counts;
    for (std::string name; names >> name && totals >> counts[name];) counts[name] /= kCalls;
    return counts;
  }
};

void ExpectWithin(double counted, double budget, const char* what) {
  std::printf("%.1f %s a call, of %.0f\n", counted, what, budget);
  EXPECT_LE(counted, budget) << what;
  EXPECT_GE(counted, kLeastShareUsed * budget) << "lower the budget of " << what;
}

TEST_P(BudgetTest, SmallCallStaysWithinItsBudget) {
  const Budget& budget = GetParam();
  std::map<std::string, double> counts = CountPerCall(budget);
  ExpectWithin(counts["Ir"], budget.instructions, "instructions");
  if (budget.cache_misses != 0)
    ExpectWithin(counts["DLmr"] + counts["DLmw"], budget.cache_misses, "cache misses");
}

INSTANTIATE_TEST_SUITE_P(Calls, BudgetTest, ::testing::ValuesIn(kBudgets),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace flit::testing
