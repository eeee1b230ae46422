// A full store refuses more data, and does everything else.
#include "flit/tests/raft/cluster_test.h"
#include "flit/tests/rpc/status_is.h"

namespace flit::testing {
namespace {

constexpr size_t kLimit = 100'000;
constexpr size_t kBytesPerValue = 10'000;
constexpr int kValuesThatFit = 9;

class MemoryLimit : public Cluster {
 protected:
  // Sends far more than fits, all at once, and counts the writes that succeed.
  int Flood() {
    constexpr int kWrites = 50;
    int finished = 0;
    int stored = 0;
    for (int i = 0; i < kWrites; ++i) {
      client_->Put(std::to_string(i), value_, [&](const absl::Status& status) {
        ++finished;
        if (status.ok()) ++stored;
        EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
      });
    }
    EXPECT_TRUE(cluster_.RunUntil([&] { return finished == kWrites; }, std::chrono::seconds(60)));
    return stored;
  }

  const std::string value_ = std::string(kBytesPerValue, 'v');
};

TEST_F(MemoryLimit, RefusesOnlyWritesThatAddData) {
  cluster_.options.memory_limit = kLimit;
  cluster_.StartAll();
  ASSERT_EQ(Put("k", value_), absl::OkStatus());
  EXPECT_EQ(Flood(), kValuesThatFit - 1);
  const auto full = Is(absl::StatusCode::kResourceExhausted, "--memory-limit");
  EXPECT_THAT(Put("more", value_), full);
  EXPECT_THAT(Swap(value_, value_ + value_), full);
  EXPECT_EQ(Get("more"), "NOT_FOUND");
  EXPECT_EQ(Get("k"), value_);
  EXPECT_EQ(Put("k", std::string(kBytesPerValue, 'w')), absl::OkStatus());
  EXPECT_EQ(Do([&](auto done) { client_->Delete("k", done); }), absl::OkStatus());
  EXPECT_EQ(Put("more", value_), absl::OkStatus());
}

TEST_F(MemoryLimit, TheLowestOfAnyNodeApplies) {
  cluster_.StartAll();
  AwaitAll();
  const raft::NodeId small = Follower();
  cluster_.Kill(small);
  cluster_.options.memory_limit = kLimit;
  ASSERT_EQ(cluster_.Start(small), absl::OkStatus());
  cluster_.RunFor(std::chrono::seconds(2));
  ASSERT_NE(cluster_.leader(), small);
  EXPECT_EQ(Flood(), kValuesThatFit);
}

TEST_F(MemoryLimit, AStoreThatIsOverItOpensAndCanShrink) {
  cluster_.StartAll();
  PutMany(20, 20, kBytesPerValue);
  for (const raft::NodeId id : {0, 1, 2}) cluster_.Kill(id);
  cluster_.options.memory_limit = kLimit;
  cluster_.StartAll();
  EXPECT_FALSE(Put("more", "v").ok());
  EXPECT_EQ(Get("more"), "NOT_FOUND");
  EXPECT_EQ(Get("19"), value_);
  EXPECT_EQ(Put("19", "less"), absl::OkStatus());
}

}  // namespace
}  // namespace flit::testing
