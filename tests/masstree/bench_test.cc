// The benchmark's workloads, and its checks of the answers.

#include <cmath>
#include <set>

#include "flit/apps/masstree/bench/fill.h"
#include "flit/apps/masstree/bench/traffic.h"
#include "flit/apps/masstree/tree/census.h"
#include "flit/tests/masstree/served_tree.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::masstree::bench {
namespace {

using testing::Is;
constexpr auto kWrongAnswer = absl::StatusCode::kDataLoss;
constexpr uint64_t kKeys = 50;

class Bench : public ServedTree {
 protected:
  void SetUp() override { ASSERT_TRUE(Fill(*endpoint_, *client_, kKeys, 20).ok()); }

  // The seed is fixed, and with no time to run in, one window's worth is all that is sent.
  absl::Status RunOneWindow(const Mix& mix) {
    Traffic traffic({.mix = mix, .keys = kKeys, .window = 500}, *endpoint_, {&*client_, 1});
    absl::Status status = traffic.Run(Duration::zero());
    traffic.Describe(report_);
    return status;
  }

  apps::Report report_;
};

TEST_F(Bench, PassesATrueStoreOnEveryWorkload) {
  for (const char* name : {"paper", "get", "a", "b", "c", "e"}) {
    report_ = {};
    EXPECT_TRUE(RunOneWindow(Mix::Named(name)).ok()) << name;
    uint64_t completed = 0;
    for (const char* kind : {"get.completed", "put.completed", "scan.completed"}) {
      completed += report_.Count(kind).value_or(0);
    }
    EXPECT_EQ(completed, 500) << name;
  }
  EXPECT_EQ(TakeCensus(tree_).value().keys, kKeys + report_.Count("put.completed").value());
}

TEST_F(Bench, NoticesAnotherKeysValue) {
  tree_.Put(KeyOf(7).text(), TagOf(KeyOf(8).text()).text());
  EXPECT_THAT(RunOneWindow({}), Is(kWrongAnswer, "a GET gave a wrong value"));
  EXPECT_THAT(RunOneWindow({.scans = 1}), Is(kWrongAnswer, "a scan gave a wrong value"));
}

TEST_F(Bench, NoticesAMissingKey) {
  tree_.Erase(KeyOf(7).text());
  EXPECT_THAT(RunOneWindow({}), Is(kWrongAnswer, "a GET found nothing"));
  EXPECT_THAT(RunOneWindow({.scans = 1}), Is(kWrongAnswer, "a scan missed a key"));
  EXPECT_THAT(RunOneWindow({.updates = 1}), Is(kWrongAnswer, "an overwrite found nothing"));
  for (uint64_t i = 0; i < kKeys; ++i) tree_.Erase(KeyOf(i).text());
  EXPECT_THAT(RunOneWindow({.scans = 1}), Is(kWrongAnswer, "a scan ended early"));
}

TEST_F(Bench, NoticesALostUpdate) {
  Traffic traffic({.mix = {.updates = 0.5}, .keys = 1, .window = 1, .only_writer = true},
                  *endpoint_, {&*client_, 1});
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(traffic.Run(Duration::zero()).ok());
  absl::Status status;
  for (int i = 0; i < 20 && status.ok(); ++i) {
    tree_.Put(KeyOf(0).text(), TagOf(KeyOf(0).text()).text());
    status = traffic.Run(Duration::zero());
  }
  EXPECT_THAT(status, Is(kWrongAnswer, "a GET gave a stale value"));
}

TEST_F(Bench, NoticesAScanThatRepeatsAKey) {
  std::optional<Endpoint> liar;
  testing::OpenOn(network_, network_.AddHost("liar").value(), {.listen = "liar:1"}, liar);
  liar->Handle(kScan, [](Request request) {
    const std::string start = *DecodeScanRequest(request.text())->start;
    std::string bytes;
    PageWriter page(bytes);
    for (int i = 0; i < 2; ++i) page.Add({start, TagOf(start).text()});
    MsgBuf reply = request.Copy(bytes);
    std::move(request).Reply(std::move(reply));
  });
  client_.emplace(*endpoint_, "liar:1");
  EXPECT_THAT(RunOneWindow({.scans = 1}), Is(kWrongAnswer, "a scan was out of order"));
}

TEST_F(Bench, WritesNothingIntoAStoreThatHoldsData) {
  EXPECT_TRUE(Fill(*endpoint_, *client_, kKeys, 8).ok());
  tree_.Put("a user's", "own data");
  EXPECT_THAT(Fill(*endpoint_, *client_, 2 * kKeys, 8),
              Is(absl::StatusCode::kFailedPrecondition, "did not write"));
  EXPECT_EQ(TakeCensus(tree_).value().keys, kKeys + 1);
}

TEST(Dataset, HasDistinctKeysAndNoticesATornValue) {
  std::set<std::string> keys;
  for (uint64_t i = 0; i < 100'000; ++i) ASSERT_TRUE(keys.emplace(KeyOf(i).text()).second);
  std::string older, newer;
  MakeValue(*keys.begin(), 1, 21, older);
  MakeValue(*keys.begin(), 2, 21, newer);
  EXPECT_TRUE(IsValueOf(*keys.begin(), older));
  EXPECT_FALSE(IsValueOf(*keys.begin(), older.substr(0, 8) + newer.substr(8)));
  EXPECT_FALSE(IsValueOf(*keys.begin(), older.substr(0, 16)));
}

TEST(Zipfian, FollowsTheLaw) {
  constexpr int kRanks = 1000, kDraws = 400'000;
  const Zipfian zipfian(kRanks);
  Random random(1);
  std::vector<int> drawn(kRanks);
  for (int i = 0; i < kDraws; ++i) ++drawn.at(zipfian.Draw(random));
  double total = 0, weight = 0, count = 0;
  for (int rank = 1; rank <= kRanks; ++rank) total += std::pow(rank, -0.99);
  for (int rank = 1; rank <= kRanks; ++rank) {
    weight += std::pow(rank, -0.99);
    count += drawn[rank - 1];
    ASSERT_NEAR(count / kDraws, weight / total, 0.025) << rank;
  }
  for (const uint64_t few : {1, 2, 3}) {
    for (int i = 0; i < 1000; ++i) ASSERT_LT(Zipfian(few).Draw(random), few);
  }
}

TEST(Chooser, KeepsTheSharesOfItsMix) {
  constexpr int kDraws = 100'000;
  const auto share = [](const char* name, Operation::Kind kind) {
    Chooser chooser(Mix::Named(name), 1000, 1);
    double count = 0;
    for (int i = 0; i < kDraws; ++i) count += chooser.Next().kind == kind ? 1 : 0;
    return count / kDraws;
  };
  EXPECT_NEAR(share("paper", Operation::Kind::kScan), 0.01, 0.002);
  EXPECT_NEAR(share("a", Operation::Kind::kUpdate), 0.5, 0.01);
  EXPECT_NEAR(share("b", Operation::Kind::kUpdate), 0.05, 0.005);
  EXPECT_EQ(share("c", Operation::Kind::kGet), 1);
  EXPECT_NEAR(share("e", Operation::Kind::kScan), 0.95, 0.005);
  EXPECT_EQ(share("e", Operation::Kind::kGet), 0);
}

}  // namespace
}  // namespace flit::masstree::bench
