// Both ends of a connection on one device, where nothing is lost or resent.
#include <algorithm>
#include <optional>
#include <vector>

#include "flit/apps/support/bytes.h"
#include "flit/transport/verbs/connection/persistence_verbs.h"
#include "flit/transport/verbs/connection/rc_connection.h"
#include "tests/pm/vm/fixture.h"

namespace flit::testing {
namespace {

namespace verbs = internal::verbs;
using ::testing::HasSubstr;
using verbs::PeerAccess;
using Verb = verbs::Work::Verb;

class RcConnectionTest : public ::testing::Test {
 protected:
  static constexpr uint32_t kDepth = 64;

  RcConnectionTest() { std::ranges::fill(remote_, std::byte{0}); }

  void Connect(PeerAccess access) {
    local_region_ = Must(client_->Register(local_, PeerAccess::kNone));
    remote_region_ = Must(server_->Register(remote_, access));
    ASSERT_OK(server_->Connect(client_->address(), access).status());
    queue_ = Must(client_->Connect(server_->address(), PeerAccess::kNone));
  }

  verbs::Work At(Verb verb, uint64_t offset, uint32_t length) {
    return {.verb = verb,
            .remote_address = reinterpret_cast<uintptr_t>(remote_.data()) + offset,
            .remote_key = remote_region_->rkey,
            .length = length,
            .local = local_.data(),
            .local_key = local_region_->lkey};
  }

  absl::Status Finish(const std::vector<verbs::Work>& more = {}) {
    for (const verbs::Work& work : more) EXPECT_TRUE(queue_->Add(work));
    absl::Status status = queue_->Send();
    while (status.ok() && queue_->completed() < queue_->added()) status = queue_->Poll();
    return status;
  }

  const bool native_ = verbs::BuiltWithPersistenceVerbs();
  std::vector<std::byte> local_ = Bytes(8192, 1);
  // Clear of the lab's region.
  const std::span<std::byte> remote_ = DaxMemory().subspan(kRegionBytes, 16'384);
  const std::shared_ptr<verbs::Device> device_ = Must(verbs::Device::Open({}));
  const std::unique_ptr<verbs::RcConnection> client_ =
      Must(verbs::RcConnection::Create(device_, {.depth = kDepth, .persistence_verbs = native_}));
  const std::unique_ptr<verbs::RcConnection> server_ =
      Must(verbs::RcConnection::Create(device_, {}));
  verbs::Owned<ibv_mr> local_region_;
  verbs::Owned<ibv_mr> remote_region_;
  std::optional<verbs::WorkQueue> queue_;
};

TEST_F(RcConnectionTest, WritesAndReadsBack) {
  Connect(PeerAccess::kReadWrite);
  ASSERT_OK(Finish({At(Verb::kWrite, 100, 8192)}));
  std::ranges::fill(local_, std::byte{0});
  ASSERT_OK(Finish({At(Verb::kRead, 100, 8192)}));
  EXPECT_TRUE(HasPattern(local_, 1));
}

TEST_F(RcConnectionTest, KeepsToItsDepthAndItsReadSlots) {
  Connect(PeerAccess::kReadWrite);
  while (queue_->Add(At(Verb::kWrite, 0, 8))) ASSERT_LE(queue_->added(), kDepth);
  EXPECT_EQ(queue_->added(), kDepth);
  ASSERT_OK(Finish());
  while (queue_->Add(At(Verb::kRead, 0, 8))) {
  }
  EXPECT_EQ(queue_->added() - kDepth, server_->address().reads_served);
  ASSERT_OK(Finish({At(Verb::kWrite, 0, 8)}));
}

TEST_F(RcConnectionTest, RefusesTheKeyOfAnotherConnection) {
  Connect(PeerAccess::kReadWrite);
  const auto other = Must(verbs::RcConnection::Create(device_, {}));
  const auto others_region = Must(other->Register(remote_, PeerAccess::kReadWrite));
  verbs::Work write = At(Verb::kWrite, 0, 8);
  write.remote_key = others_region->rkey;
  EXPECT_THAT(Finish({write}).ToString(), HasSubstr("remote access error"));
  EXPECT_EQ(apps::LoadField<uint64_t>(remote_.data()), 0);
}

TEST_F(RcConnectionTest, RefusesAWritePastTheEnd) {
  Connect(PeerAccess::kReadWrite);
  EXPECT_THAT(Finish({At(Verb::kWrite, remote_.size() - 8, 9)}).ToString(),
              HasSubstr("remote access error"));
  EXPECT_EQ(apps::LoadField<uint64_t>(remote_.last(8).data()), 0);
}

// Uses ranged FLUSH and ATOMIC WRITE as hardware would, without the workarounds for Soft-RoCE.
TEST_F(RcConnectionTest, FlushesRangesAndWritesAtomicallyIfBuiltTo) {
  if (!native_) {
    EXPECT_THAT(verbs::WhyNoPersistenceVerbs(*device_), HasSubstr("rdma-core 45"));
    EXPECT_FALSE(verbs::RcConnection::Create(device_, {.persistence_verbs = true}).ok());
    return;
  }
  EXPECT_EQ(verbs::WhyNoPersistenceVerbs(*device_), "");
  Connect(PeerAccess::kReadWriteFlush);
  verbs::Work flush = At(Verb::kFlush, 4096, 512);
  flush.persistent = true;
  verbs::Work commit = At(Verb::kAtomicWrite, 8, 8);
  commit.word = 0x0123'4567'89ab'cdef;
  ASSERT_OK(Finish({At(Verb::kWrite, 4096, 512), flush, commit, At(Verb::kFlush, 8, 8)}));
  EXPECT_TRUE(std::ranges::equal(remote_.subspan(4096, 512), std::span(local_).first(512)));
  EXPECT_EQ(apps::LoadField<uint64_t>(&remote_[8]), commit.word);

  // The range does reach the responder.
  EXPECT_THAT(Finish({At(Verb::kFlush, remote_.size() - 8, 16)}).ToString(),
              HasSubstr("remote access error"));
}

// Only a responder that sees a real FLUSH would object.
TEST_F(RcConnectionTest, FlushFailsWithoutItsOwnRight) {
  Connect(PeerAccess::kReadWrite);
  ASSERT_OK(Finish({At(Verb::kWrite, 0, 8), At(Verb::kRead, 0, 8)}));
  verbs::Work flush = At(Verb::kFlush, 0, 0);
  flush.persistent = flush.whole_region = true;
  EXPECT_THAT(Finish({flush}).ToString(), HasSubstr(native_ ? "remote" : "cannot post"));
}

}  // namespace
}  // namespace flit::testing
