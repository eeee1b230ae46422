// Tests that ThreadSanitizer judges a shared absl::Status rightly.
#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"

namespace flit::testing {
namespace {

// Runs `first` on another thread and then `second` on this one, with nothing between them that
// ThreadSanitizer takes for an order.
void RunUnordered(auto first, auto second) {
  std::atomic<bool> done = false;
  const std::jthread other([&] {
    first();
    done.store(true, std::memory_order_relaxed);
  });
  while (!done.load(std::memory_order_relaxed)) std::this_thread::yield();
  second();
}

TEST(SharedStatus, LastOwnerDoesNotRaceWithAnEarlierOne) {
  std::optional<absl::Status> mine = absl::AbortedError("shared");
  std::optional<absl::Status> theirs = mine;
  std::string seen;
  RunUnordered([&] { seen = std::string(std::exchange(theirs, std::nullopt)->message()); },
               [&] { mine.reset(); });
  EXPECT_EQ(seen, "shared");
}

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
TEST(SharedStatus, ReaderThatOwnsNoCopyIsStillReported) {
  const auto race = [] {
    std::optional<absl::Status> mine = absl::AbortedError("borrowed");
    const absl::string_view borrowed = mine->message();
    std::string seen;
    RunUnordered([&] { seen = std::string(borrowed); }, [&] { mine.reset(); });
  };
  EXPECT_DEATH(race(), "data race");
}
#endif
#endif

}  // namespace
}  // namespace flit::testing
