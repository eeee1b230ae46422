// Replicas from a file and from a name, in namespaces of the test's own.
#include <sched.h>

#include <cstdio>
#include <fstream>
#include <set>

#include "flit/rpc/cluster/replica_set.h"
#include "flit/tests/process/namespaces.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using namespace std::literals;

class Discovering : public ::testing::Test {
 protected:
  using Addresses = std::set<std::string>;

  void SetUp() override {
    static const bool isolated = EnterNamespace() && unshare(CLONE_NEWNS) == 0;
    if (!isolated) GTEST_SKIP() << "cannot create namespaces";
    client_ =
        Must(Endpoint::Create({.log = [this](LogLevel, std::string_view line) { log_ += line; }}));
  }

  void Write(const std::string& text) const { std::ofstream(path_, std::ios::binary) << text; }

  static Addresses Listed(const ReplicaSet& set) {
    Addresses all;
    for (const ReplicaStats& thread : set.stats().threads) all.insert(thread.address);
    return all;
  }
  void AwaitListed(const ReplicaSet& set, const Addresses& wanted) {
    while (Listed(set) != wanted) client_->RunOnce();
  }
  std::string ErrorOf(const std::string& path) {
    return ReplicaSet::Create(*client_, Replicas::FromFile(path)).status().ToString();
  }

  const std::string path_ = ::testing::TempDir() + "/replicas";
  std::string log_;
  std::optional<Endpoint> client_;
};

TEST_F(Discovering, AFileIsFollowedAndABadOneChangesNothing) {
  Write("\xEF\xBB\xBF# The stores\r\n127.0.0.1:7001  # first\r\n\r\n\t[::1]:7002\r127.0.0.1:7001");
  const ReplicaSet set = Must(ReplicaSet::Create(*client_, Replicas::FromFile(path_)));
  const Addresses first = {"127.0.0.1:7001", "[::1]:7002"};
  EXPECT_EQ(Listed(set), first);
  Write("127.0.0.1:7003\n127.0.0.1\n");
  while (log_.find("line 2") == std::string::npos) client_->RunOnce();
  EXPECT_EQ(Listed(set), first);
  std::remove(path_.c_str());
  Write("127.0.0.1:7003\n");
  AwaitListed(set, {"127.0.0.1:7003"});
}

TEST_F(Discovering, AFileThatCannotBeMeantSaysWhy) {
  EXPECT_THAT(ErrorOf(path_ + ".absent"), HasSubstr("absent: No such file"));
  EXPECT_THAT(ErrorOf("/dev/zero"), HasSubstr("regular file"));
  for (const auto& [text, error] : {std::pair("# none\n"s, "has no address"),
                                    std::pair("\xFF\xFE"
                                              "a\0:\0"
                                              "1\0"s,
                                              "not UTF-8"),
                                    std::pair("a:1\n- b:1\n"s, "line 2"),
                                    std::pair("\xE2\x80\x8B"
                                              "a:1\n"s,
                                              "line 1")}) {
    Write(text);
    EXPECT_THAT(ErrorOf(path_), HasSubstr(error));
  }
}

TEST_F(Discovering, ANameGivesAllItsRecordsAndIsLookedUpAgain) {
  Write("127.0.0.2 stores.test\n127.0.0.3 stores.test\n");
  ASSERT_TRUE(Shell("mount --make-rprivate /; mount --bind " + path_ + " /etc/hosts"));
  const ReplicaSet set = Must(ReplicaSet::Create(*client_, Replicas::FromDns("stores.test:7001"),
                                                 {.refresh_interval = 10ms}));
  AwaitListed(set, {"127.0.0.2:7001", "127.0.0.3:7001"});
  Write("127.0.0.3 stores.test\n::1 stores.test\n");
  AwaitListed(set, {"127.0.0.3:7001", "[::1]:7001"});
}

}  // namespace
}  // namespace flit::testing
