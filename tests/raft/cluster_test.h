// A test fixture with three simulated nodes, none of which runs yet, and a client.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flit/apps/raft/client/client.h"
#include "flit/apps/support/later.h"
#include "flit/tests/raft/sim_cluster.h"
#include "gtest/gtest.h"

namespace flit::testing {

class Cluster : public ::testing::Test {
 protected:
  Cluster() {
    OpenOn(cluster_.network, client_host_, {}, endpoint_);
    client_.emplace(*endpoint_, cluster_.options.peers);
  }
  void TearDown() override { EXPECT_EQ(cluster_.violation, ""); }

  template <typename Start>
  absl::Status Do(Start start) {
    return apps::Block<absl::Status>(*endpoint_, start);
  }
  absl::Status Put(std::string_view key, std::string_view value) {
    return Do([&](auto done) { client_->Put(key, value, done); });
  }
  absl::Status Swap(std::optional<std::string_view> expected, std::string_view value) {
    return Do([&](auto done) { client_->CompareAndSwap("k", expected, value, done); });
  }
  std::string Get(std::string_view key) {
    const auto value = apps::Block<absl::StatusOr<std::string>>(
        *endpoint_, [&](auto done) { client_->Get(key, done); });
    return value.ok() ? *value : absl::StatusCodeToString(value.status().code());
  }
  void PutMany(int count, int keys, size_t size) {
    int finished = 0;
    for (int i = 0; i < count; ++i) {
      client_->Put(std::to_string(i % keys), std::string(size, 'v'),
                   [&](const absl::Status& status) {
                     EXPECT_EQ(status, absl::OkStatus());
                     ++finished;
                   });
    }
    ASSERT_TRUE(cluster_.RunUntil([&] { return finished == count; }, std::chrono::seconds(60)));
  }
  void AwaitAll() {
    ASSERT_TRUE(
        cluster_.RunUntil([&] { return cluster_.AllCaughtUp(); }, std::chrono::seconds(10)));
  }
  raft::NodeId Follower() const { return (cluster_.leader() + 1) % 3; }
  std::string& File(raft::NodeId id, const char* name) {
    return cluster_.members[id].files.files.at(name)->cached;
  }

  static constexpr uint64_t kSeed = 1;
  const ::testing::ScopedTrace trace_{__FILE__, __LINE__, "seed " + std::to_string(kSeed)};
  SimCluster cluster_{kSeed, 3};
  const sim::Host client_host_ = cluster_.network.AddHost("client").value();
  std::optional<Endpoint> endpoint_;
  std::optional<raft::Client> client_;
};

}  // namespace flit::testing
