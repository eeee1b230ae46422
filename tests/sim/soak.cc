// Runs many scenarios, or replays one: soak long|short|flood FIRST_SEED COUNT.
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <map>
#include <string_view>

#include "absl/strings/numbers.h"
#include "flit/tests/sim/scenario.h"

namespace {

uint64_t current_seed = 0;

// A crash has to name its seed too.
void OnCrash(int signal) {
  std::fprintf(stderr, "seed %" PRIu64 " crashed\n", current_seed);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

int main(int argc, char** argv) {
  uint64_t first = 0;
  uint64_t count = 0;
  using flit::testing::Story;
  const std::map<std::string_view, Story> stories = {
      {"long", Story::kLong}, {"short", Story::kShort}, {"flood", Story::kFlood}};
  const auto story = stories.find(argc == 4 ? argv[1] : "");
  if (story == stories.end() || !absl::SimpleAtoi(argv[2], &first) ||
      !absl::SimpleAtoi(argv[3], &count)) {
    std::fprintf(stderr, "usage: soak long|short|flood FIRST_SEED COUNT\n");
    return 2;
  }
  std::signal(SIGABRT, OnCrash);
  std::signal(SIGSEGV, OnCrash);
  flit::testing::ScenarioResult total;
  uint64_t failures = 0;
  for (current_seed = first; current_seed - first < count && failures < 10; ++current_seed) {
    const flit::testing::ScenarioResult result =
        flit::testing::RunScenario(current_seed, story->second);
    total.calls += result.calls;
    total.succeeded += result.succeeded;
    total.did_not_run += result.did_not_run;
    total.retransmits += result.retransmits;
    total.streams += result.streams;
    total.streams_finished += result.streams_finished;
    total.stream_messages += result.stream_messages;
    if (result.violation.empty()) continue;
    ++failures;
    std::printf("seed %" PRIu64 ": %s\n", current_seed, result.violation.c_str());
    std::fflush(stdout);
  }
  std::printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRIu64 " failed; %" PRIu64 " calls, %" PRIu64
              " succeeded, %" PRIu64 " did not run, %" PRIu64 " retransmits; %" PRIu64
              " streams, %" PRIu64 " finished, %" PRIu64 " messages\n",
              first, current_seed - 1, failures, total.calls, total.succeeded, total.did_not_run,
              total.retransmits, total.streams, total.streams_finished, total.stream_messages);
  return failures == 0 ? 0 : 1;
}
