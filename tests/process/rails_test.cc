// Two hosts on kernel UDP, joined by two veth pairs that tbf limits.

#include <fcntl.h>
#include <sched.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSize = 2 << 20;

class VethRails : public ::testing::Test {
 protected:
  void SetUp() override {
    static const bool entered = EnterNamespace();
    ASSERT_TRUE(entered || std::getenv("CI") == nullptr);
    if (!entered) GTEST_SKIP() << "this system does not allow network namespaces";
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    // Inherited, so that `ip` can name the namespace by it.
    const int server_network = open("/proc/self/ns/net", O_RDONLY);
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    const int client_network = open("/proc/self/ns/net", O_RDONLY);
    for (const int rail : {0, 1}) {
      ASSERT_TRUE(Shell(absl::StrCat("ip link add rail", rail, " type veth peer name rail", rail,
                                     " netns /proc/self/fd/", server_network)));
    }
    ASSERT_EQ(setns(server_network, CLONE_NEWNET), 0);
    server_ = Open(2);
    server_->Handle(kEcho, Echo);
    ASSERT_EQ(setns(client_network, CLONE_NEWNET), 0);
    client_ = Open(1);
    session_ = client_->Connect(server_->address());
  }

  // A socket stays in the namespace in which it was made.
  static Endpoint Open(int host) {
    for (const int rail : {0, 1}) {
      EXPECT_TRUE(Shell(absl::StrCat("ip address add 10.81.", rail, ".", host, "/24 dev rail", rail,
                                     "; ip link set rail", rail, " up; tc qdisc add dev rail", rail,
                                     " root tbf rate 100mbit burst 64k limit 1m")));
    }
    return Must(Endpoint::Create({.listen = absl::StrCat("10.81.0.", host, ":31850"),
                                  .rails = {{.address = absl::StrCat("10.81.1.", host, ":31850")}},
                                  .default_timeout = 2min,
                                  .peer_timeout = 2min}));
  }

  bool RunUntil(const std::function<bool()>& condition) {
    for (const Instant give_up = client_->Now() + 2min; !condition();) {
      if (client_->Now() > give_up) return false;
      if (!server_->Poll()) client_->RunOnce(200us);
      client_->Poll();
    }
    return true;
  }

  uint64_t BytesOn(size_t rail) {
    const SessionStats stats = session_.stats();
    return stats.rails.empty() ? 0 : stats.rails[rail].bytes;
  }

  // Keeps one call in flight until told to stop. Each has to succeed.
  void KeepCalling() {
    const uint64_t seed = ++started_;
    session_.Call(kEcho, Pattern(*client_, kSize, seed),
                  [this, seed](absl::StatusOr<MsgBuf> reply) {
                    EXPECT_EQ(reply.status(), absl::OkStatus());
                    EXPECT_TRUE(reply.ok() && reply->size() == kSize && HasPattern(*reply, seed));
                    ++finished_;
                    if (reply.ok() && !stopping_) KeepCalling();
                  });
  }

  uint64_t started_ = 0;
  uint64_t finished_ = 0;
  bool stopping_ = false;
  std::optional<Endpoint> server_;
  std::optional<Endpoint> client_;
  Session session_;
};

TEST_F(VethRails, CuttingEitherInMidTransferFailsNoCallAndItIsTakenBack) {
  KeepCalling();
  for (const size_t rail : {0, 1, 0, 1}) {
    const uint64_t goal = BytesOn(rail) + kSize / 4;
    ASSERT_TRUE(RunUntil([&] { return BytesOn(rail) >= goal; }));
    ASSERT_TRUE(Shell(absl::StrCat("ip link set rail", rail, " down")));
    ASSERT_TRUE(RunUntil([&, enough = finished_ + 2] {
      return finished_ >= enough && !session_.stats().rails[rail].up;
    }));
    ASSERT_TRUE(Shell(absl::StrCat("ip link set rail", rail, " up")));
    ASSERT_TRUE(
        RunUntil([&, before = BytesOn(rail)] { return BytesOn(rail) > before + kSize / 4; }));
  }
  stopping_ = true;
  ASSERT_TRUE(RunUntil([&] { return finished_ == started_; }));
  EXPECT_EQ(server_->stats().handler_runs, started_);
  EXPECT_EQ(session_.stats().reconnects, 0U);
}

}  // namespace
}  // namespace flit::testing
