// Files that version 0.1 stored. Add a directory for each later format, and change none.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/harness/server_process.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

constexpr char kPm[] = "apps/pm/cli/flit-pm";
constexpr char kRaft[] = "apps/raft/cli/flit-raft";

class OldFiles : public DirectoryTest {
 protected:
  std::string Copy(const std::string& name) const {
    const std::string bytes = ReadFile("tests/compatibility/0.1/" + name);
    EXPECT_FALSE(bytes.empty()) << name;
    std::filesystem::create_directories(std::filesystem::path(PathOf(name)).parent_path());
    return MakeFile(name, bytes);
  }

  static apps::ServerProcess ServeRegion(const std::string& path, bool create = false) {
    Words words = {kPm, "serve", "--listen=127.0.0.1:0", "--emulated",
                   "--region=r=" + path + ":256"};
    if (create) words.push_back("--create");
    return apps::ServerProcess::Start(words).value();
  }

  static std::string Pm(const std::string& servers, const Words& words) {
    return OutputOf(Words{kPm} + words + Words{"--region=r", "--connect=" + servers});
  }

  static apps::ServerProcess ServeNode(const std::string& directory) {
    return apps::ServerProcess::Start({kRaft, "serve", "--id=0", "--peers=127.0.0.1:0",
                                       "--cluster=old", "--dir=" + directory})
        .value();
  }
};

// Of ten records, the first five were trimmed, and the rest wrap around the ring. The last is
// empty.
TEST_F(OldFiles, PersistentMemoryLog) {
  const apps::ServerProcess server = ServeRegion(Copy("log.pm"));
  const std::string records =
      "record 6 of ten\nrecord 7 of ten\nrecord 8 of ten\nrecord 9 of ten\n\n";
  EXPECT_EQ(Pm(server.address(), {"log-read"}), records);
  EXPECT_EQ(apps::Report::FromJson(Pm(server.address(), {"info", "--json"}))->Count("epoch"), 3u);
  Succeeds(
      StartWithInput({kPm, "log-append", "--region=r", "--connect=" + server.address()}, "new"));
  EXPECT_EQ(Pm(server.address(), {"log-read"}), records + "new\n");
}

// Of three replicas, the stale one missed the second write.
TEST_F(OldFiles, PersistentMemoryReplicas) {
  const apps::ServerProcess stale = ServeRegion(Copy("stale-replica.pm"));
  const apps::ServerProcess fresh = ServeRegion(Copy("fresh-replica.pm"));
  const apps::ServerProcess blank = ServeRegion(PathOf("blank.pm"), /*create=*/true);
  const Words get = {"get", "--offset=8", "--length=6"};
  EXPECT_EQ(Pm(stale.address(), get), "first!");
  Pm(absl::StrCat(stale.address(), ",", blank.address(), ",", fresh.address()), {"repair"});
  EXPECT_EQ(Pm(stale.address(), get), "second");
  EXPECT_EQ(Pm(blank.address(), get), "second");
}

// The snapshot has the first three keys. The log has a command of each kind after it.
TEST_F(OldFiles, RaftSnapshotAndLog) {
  Copy("raft/snapshot");
  OutputOf({"gunzip", Copy("raft/log.gz")});
  // The second start reads what the first has written anew.
  for (int start = 0; start < 2; ++start) {
    const apps::ServerProcess node = ServeNode(PathOf("raft"));
    const auto get = [&](const std::string& key) {
      return StartProgram({kRaft, "get", "--connect=" + node.address(), key});
    };
    EXPECT_EQ(Succeeds(get("kept")), "in the snapshot\n");
    EXPECT_EQ(Succeeds(get("swapped")), "after\n");
    Fails(get("deleted"), 1, "absent");
    EXPECT_EQ(Succeeds(get("put")), "in the log\n");
    EXPECT_EQ(Succeeds(get("created")), "once\n");
  }
}

}  // namespace
}  // namespace flit::testing
