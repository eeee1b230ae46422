// `flit-raft backup` and `restore`.
#include "flit/apps/raft/storage/backup.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "flit/apps/raft/kv/command.h"
#include "flit/tests/raft/cli/nodes_test.h"

namespace flit::testing {
namespace {

// Release 0.2 wrote it, with two keys.
constexpr char kOldBackup[] = "tests/raft/cli/backup-0.2.bin";

class Backups : public NodesTest {
 protected:
  Words NodeFlags(size_t id, size_t nodes) const {
    return {
        absl::StrCat("--id=", id),
        "--peers=" + absl::StrJoin(ports_.addresses.begin(),
                                   ports_.addresses.begin() + static_cast<ptrdiff_t>(nodes), ",")};
  }
  Process Restore(const std::string& file, const std::string& name, size_t id = 0,
                  size_t nodes = 1) const {
    return StartProgram(Words{kProgram, "restore", file, "--json", "--dir=" + PathOf(name)} +
                        NodeFlags(id, nodes));
  }

  const raft::cli::ReservedPorts ports_ = raft::cli::ReservedPorts::Find(3).value();
};

TEST_F(Backups, OfThreeNodesRestoresToOne) {
  StartCluster();
  const std::string largest = RandomBytes(raft::kMaxValueBytes, /*seed=*/1);
  Succeeds(Start({"put", "large", "--file", MakeFile("value", largest)}));
  Succeeds(Start({"bench", "--count=3000", "--window=64"}));
  const std::string listing = Succeeds(Start({"list", "--values"}));
  EXPECT_EQ(ReportOf(Start({"backup", PathOf("backup"), "--json"})).Count("keys"),
            CountLines(listing));
  EXPECT_EQ(ReportOf(Restore(PathOf("backup"), "new")).Count("keys"), CountLines(listing));

  connect_ = ports_.addresses[0];
  for (int start = 0; start < 2; ++start) {
    const apps::ServerProcess node = Serve("new", NodeFlags(0, 1));
    EXPECT_TRUE(Succeeds(Start({"list", "--values"})) ==
                (start == 0 ? "" : "added\tlater\n") + listing);
    EXPECT_TRUE(Succeeds(Start({"get", "large", "--raw"})) == largest);
    Succeeds(Start({"put", "added", "later"}));
  }
}

TEST_F(Backups, RestoresToThreeOfWhichOneMayStartEmpty) {
  std::vector<apps::ServerProcess> nodes;
  for (size_t id = 0; id < 3; ++id) {
    if (id != 0) Succeeds(Restore(kOldBackup, std::to_string(id), id, 3));
    nodes.push_back(Serve(std::to_string(id), NodeFlags(id, 3)));
  }
  connect_ = ports_.addresses[0];
  EXPECT_EQ(Succeeds(Start({"list", "--values"})), "colour\tgreen\nempty\t\"\"\n");
  EXPECT_TRUE(AwaitOnStderr(nodes[0].process(), "up to date, and votes"));
}

TEST_F(Backups, NodesOfDifferentOnesRefuseEachOther) {
  StartCluster();
  Succeeds(Start({"backup", PathOf("empty")}));
  Succeeds(Restore(kOldBackup, "0", 0, 2));
  Succeeds(Restore(PathOf("empty"), "1", 1, 2));
  apps::ServerProcess first = Serve("0", NodeFlags(0, 2));
  const apps::ServerProcess second = Serve("1", NodeFlags(1, 2));
  EXPECT_TRUE(AwaitOnStderr(first.process(), "refuses: that is node 1 of the 2"));
}

TEST_F(Backups, EveryCutAndEveryFlippedBitIsRefused) {
  const auto is_whole = [](std::string_view rest) {
    return raft::ReadBackup([&](size_t size) {
             const std::string_view part = rest.substr(0, size);
             rest.remove_prefix(part.size());
             return std::string(part);
           })
        .ok();
  };
  const std::string whole = ReadFile(kOldBackup);
  ASSERT_TRUE(is_whole(whole));
  EXPECT_FALSE(is_whole(whole + whole));
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    EXPECT_FALSE(is_whole(damaged)) << bit;
    EXPECT_FALSE(is_whole(whole.substr(0, bit / 8))) << bit / 8;
  }
  Fails(Restore(MakeFile("cut", whole.substr(0, 40)), "new"), 1, "cut: the backup is cut short");
  Fails(Restore(MakeFile("text", "key value\n"), "new"), 1, "not a backup");
  EXPECT_FALSE(std::filesystem::exists(PathOf("new")));
}

TEST_F(Backups, OverwriteNothingButAnEarlierBackupAndThatOnlyOnSuccess) {
  Succeeds(Restore(kOldBackup, "new"));
  const std::string log = ReadFile(PathOf("new/log"));
  Fails(Restore(kOldBackup, "new"), 1, "needs an empty directory");
  Fails(StartProgram({kProgram, "serve", "--id=0", "--peers=" + ports_.addresses[1],
                      "--dir=" + PathOf("new")}),
        1, "--peers can no longer change");
  connect_ = ports_.addresses[0];
  Fails(Start({"backup", PathOf("new/log")}), 1, "is not a backup");
  EXPECT_TRUE(ReadFile(PathOf("new/log")) == log);

  const std::string earlier = MakeFile("earlier", ReadFile(kOldBackup));
  Fails(Start({"backup", earlier, "--timeout=100ms"}), 1, "no leader");
  EXPECT_EQ(ReadFile(earlier), ReadFile(kOldBackup));
  const apps::ServerProcess node = Serve("new", NodeFlags(0, 1));
  Succeeds(Start({"delete", "empty"}));
  Succeeds(Start({"backup", earlier}));
  EXPECT_EQ(ReportOf(Restore(earlier, "newer")).Count("keys"), 1);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory_.path()), {}), 3);
}

}  // namespace
}  // namespace flit::testing
