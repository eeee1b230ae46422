// Tests which path a client and a server agree on, and the reason that they give.

#include <string>
#include <vector>

#include "flit/apps/pm/protocol/rdma_port.h"
#include "tests/pm/vm/fixture.h"

namespace flit::testing {
namespace {

using pm::Path;
using pm::Region;
using ::testing::HasSubstr;

Path BestPath() { return PathsOfThisBuild().back(); }

class NegotiationTest : public LabTest {
 protected:
  // Also checks that the path works, and that the next better one is refused for the same reason.
  void ExpectFallBack(Path path, const std::string& reason, int key = 0) {
    Region region = Must(Open(Options(), key));
    EXPECT_EQ(region.info().path, path);
    EXPECT_THAT(region.info().path_reason, HasSubstr(reason));

    const absl::Status refusal =
        Open(Options(path == Path::kRpc ? Path::kOneSided : Path::kNative), key).status();
    EXPECT_EQ(refusal.code(), absl::StatusCode::kFailedPrecondition);
    EXPECT_THAT(refusal.ToString(), HasSubstr(reason));

    // A refused opening has fenced nobody.
    ASSERT_OK(region.Write(0, Bytes(3000, 1)));
    ASSERT_OK(region.Drain());
    EXPECT_EQ(region.stats().rdma_writes > 0, path != Path::kRpc);
    EXPECT_TRUE(HasPattern(Contents({0, 3000}, key), 1));
  }
};

TEST_F(NegotiationTest, TakesTheBestPathOfTheBuild) {
  Start();
  if (BestPath() != Path::kNative) return ExpectFallBack(Path::kOneSided, "rdma-core 45");
  const Region region = Must(Open(Options()));
  EXPECT_EQ(region.info().path, Path::kNative);
  EXPECT_EQ(region.info().path_reason, "");
}

TEST_F(NegotiationTest, ServerWithoutRdmaTakesCalls) {
  Start({.rdma = false});
  ExpectFallBack(Path::kRpc, "RDMA");
}

TEST_F(NegotiationTest, EmulatedMemoryIsNeverNative) {
  Start({.medium = Medium::kTmpfs});
  ExpectFallBack(Path::kOneSided, BestPath() == Path::kNative ? "persistent memory" : "");
}

TEST_F(NegotiationTest, KeyedSessionsTakeCalls) {
  Start({.keyed = true});
  ExpectFallBack(Path::kRpc, "cleartext", /*key=*/1);
}

TEST_F(NegotiationTest, CleartextRdmaKeepsAuthentication) {
  Start({.keyed = true, .allow_cleartext_rdma = true});
  EXPECT_EQ(Must(Open(Options(), /*key=*/1)).info().path, BestPath());
  // A reader's key, and one without a grant.
  for (const int key : {2, 3}) {
    EXPECT_EQ(Open(Options(), key).status().code(), absl::StatusCode::kPermissionDenied) << key;
  }
  // None, and one that the server does not have.
  for (const int key : {0, 4}) {
    EXPECT_EQ(Open(Options(), key).status().code(), absl::StatusCode::kUnauthenticated) << key;
  }
}

TEST_F(NegotiationTest, MalformedOffersAreRefused) {
  const std::shared_ptr<pm::Rdma> rdma = Options().rdma;
  std::vector<std::byte> memory(4096);
  const auto initiator = Must(rdma->NewInitiator());
  const std::string offer = initiator->Offer();
  std::vector<std::string> malformed = {offer + "x", "\2" + offer.substr(1)};
  for (size_t size = 0; size < offer.size(); ++size) malformed.push_back(offer.substr(0, size));
  for (const std::string& bytes : malformed) {
    EXPECT_EQ(rdma->Expose({memory}, bytes).status().code(), absl::StatusCode::kInvalidArgument);
  }
}

TEST_F(NegotiationTest, MemoryThatTheDeviceWillNotFlushIsStillExposed) {
  const std::shared_ptr<pm::Rdma> rdma = Options().rdma;
  std::vector<std::byte> memory(4096);
  const auto initiator = Must(rdma->NewInitiator());
  const auto target = Must(rdma->Expose({.memory = memory, .native = true}, initiator->Offer()));
  EXPECT_THAT(target->WhyNotNative(),
              HasSubstr(BestPath() == Path::kNative ? "will not flush" : "rdma-core 45"));
}

TEST_F(NegotiationTest, EachReplicaTakesItsOwnBestPath) {
  const std::vector<std::string> addresses = {Ask(kLabStart),
                                              Ask(kLabStart, {.medium = Medium::kTmpfs})};
  Region region = Must(Region::OpenReplicated(NewEndpoint(), addresses, kRegionName, Options()));
  EXPECT_EQ(region.info().path, Path::kOneSided);
  ASSERT_OK(region.Write(64, Bytes(9000, 1)));
  ASSERT_OK(region.Drain());
  EXPECT_EQ(region.stats().rdma_flushes > 0, BestPath() == Path::kNative);
  for (const std::string& address : addresses) {
    address_ = address;
    EXPECT_TRUE(HasPattern(Contents({64, 9000}), 1)) << address;
  }
}

}  // namespace
}  // namespace flit::testing
