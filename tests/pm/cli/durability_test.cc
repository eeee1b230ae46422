// What an acknowledgement from the real server is worth when it is killed, or its disk fails it.
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include <filesystem>

#include "flit/apps/disk/file_io.h"
#include "flit/apps/harness/plain_call.h"
#include "flit/apps/pm/region.h"
#include "flit/apps/support/bytes.h"
#include "flit/tests/apps/sync_faults.h"
#include "flit/tests/pm/cli/program_test.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;

using Kills = ProgramTest;

TEST_F(Kills, LoseNothingThatWasAcknowledged) {
  constexpr int kRounds = 20;
  constexpr size_t kPutBytes = 256 << 10;
  constexpr size_t kPutsInARound = 3;
  const Words serve =
      ServeCommand(region_file_, "64MiB") + Words{"--region=blocks=" + PathOf("blocks") + ":16MiB"};
  std::string log;
  std::vector<size_t> acknowledged_puts;
  int rounds_cut_short = 0;
  Serve(serve);
  for (int seed = 0; seed < kRounds; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937_64 random(seed);
    std::string lines;
    for (int i = 0; i < 30'000; ++i) {
      absl::StrAppend(&lines, seed, ".", i, std::string(random() % 100, 'x'), "\n");
    }

    // Each put has a block of its own. The kill comes after some have finished.
    std::vector<Process> puts;
    const size_t finished_puts = random() % kPutsInARound;
    for (size_t i = 0; i < kPutsInARound; ++i) {
      const size_t block = seed * kPutsInARound + i;
      puts.push_back(Start({"put", "--region=blocks", absl::StrCat("--offset=", block * kPutBytes),
                            MakeFile(absl::StrCat("put", i), RandomBytes(kPutBytes, block))}));
      if (i < finished_puts) puts.back() = Finish(std::move(puts.back()));
    }
    const Process appender = StartReading(MakeFile("lines", lines), {"log-append"});
    ASSERT_TRUE(AwaitLines(*appender, 1 + random() % 10'000)) << appender->errors();
    server_->Kill();

    // The restart tells the clients, sooner than a timeout would, that their handles are gone.
    Serve(serve + Words{"--listen", connect_});
    const bool appended_all = appender->Wait(kProgramPatience).ok();
    rounds_cut_short += appended_all ? 0 : 1;
    EXPECT_EQ(appender->exit_status(), appended_all ? 0 : 1) << appender->errors();
    for (size_t i = 0; i < kPutsInARound; ++i) {
      if (puts[i]->Wait(kProgramPatience).ok())
        acknowledged_puts.push_back(seed * kPutsInARound + i);
      EXPECT_LE(puts[i]->exit_status(), i < finished_puts ? 0 : 1) << puts[i]->errors();
    }

    const std::string recovered = Succeeds(Start({"log-read"}));
    ASSERT_TRUE(recovered.starts_with(log));
    const std::string added = recovered.substr(log.size());
    ASSERT_TRUE(lines.starts_with(added));
    ASSERT_GE(CountLines(added), CountLines(appender->output()));
    log = added;
    // Keeps the log small, but leaves this round's records for the next to find.
    const std::string& positions = appender->output();
    Succeeds(Start({"log-trim", "--before", positions.substr(0, positions.find('\n'))}));
  }

  EXPECT_GT(rounds_cut_short, 0);
  ASSERT_FALSE(acknowledged_puts.empty());
  for (const size_t block : acknowledged_puts) {
    EXPECT_TRUE(
        Succeeds(Start({"get", "--region=blocks", absl::StrCat("--offset=", block * kPutBytes),
                        absl::StrCat("--length=", kPutBytes)})) == RandomBytes(kPutBytes, block))
        << "block " << block;
  }
}

// In namespaces of its own, the test may mount a file system and trace a process that runs.
class Disk : public ProgramTest {
 protected:
  void SetUp() override { RequireNamespaces(); }

  Process InjectIntoSyncs(const std::string& fault) {
    return testing::InjectIntoSyncs(server_->process(), fault);
  }

  // An acknowledgement that the server had sent would arrive before these replies.
  void MakeRoundTrips(Endpoint& endpoint) const {
    Session session = endpoint.Connect(connect_);
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(session.CallBlocking(apps::kPlainCall, session.Copy("")).status(),
                absl::OkStatus());
    }
  }
};

TEST_F(Disk, DrainWaitsForItsSyncWhileOtherCallsAreServed) {
  Serve();
  Endpoint endpoint = Endpoint::Create().value();
  pm::Region region =
      pm::Region::Open(endpoint, connect_, "data", {.timeout = kProgramPatience}).value();
  Process tracer = InjectIntoSyncs(kHoldSyncs);
  ASSERT_EQ(region.Write(0, apps::AsBytes("held")), absl::OkStatus());
  std::optional<absl::Status> drained;
  region.Drain(pm::FlushType::kPersistence, [&](absl::Status status) { drained = status; });
  while (!drained && tracer->Poll() && tracer->errors().find("fdatasync(") == std::string::npos) {
    endpoint.RunOnce(std::chrono::milliseconds(1));
  }
  MakeRoundTrips(endpoint);
  EXPECT_EQ(drained, std::nullopt);
  EXPECT_EQ(ReadFile(region_file_).substr(0, 4), "held") << "the sync must come after the write";

  tracer.reset();
  while (!drained) endpoint.RunOnce();
  EXPECT_EQ(drained, absl::OkStatus());
}

TEST_F(Disk, RecordIsAcknowledgedOnlyAfterItsSync) {
  Serve();
  const Appender appender = StartAppender({"--timeout=2m"});
  appender.Send("one\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 1));
  Process tracer = InjectIntoSyncs(kHoldSyncs);
  appender.Send("two\n");
  ASSERT_TRUE(AwaitOnStderr(*tracer, "fdatasync("));
  Endpoint endpoint = Endpoint::Create().value();
  MakeRoundTrips(endpoint);
  EXPECT_TRUE(appender.process->Poll());
  EXPECT_EQ(CountLines(appender.process->output()), 1);

  tracer.reset();
  EXPECT_TRUE(AwaitLines(*appender.process, 2)) << appender.process->errors();
}

TEST_F(Disk, FailedSyncIsNeverAcknowledged) {
  Serve();
  const Appender appender = StartAppender();
  appender.Send("one\n");
  ASSERT_TRUE(AwaitLines(*appender.process, 1));
  Process tracer = InjectIntoSyncs("error=EIO");
  appender.Send("two\n");
  EXPECT_FALSE(AwaitLines(*appender.process, 2));
  EXPECT_EQ(appender.process->exit_status(), 1);
  EXPECT_THAT(appender.process->errors(), HasSubstr("Input/output error"));
  Fails(Start({"put", "--offset=512KiB", "-"}, "bytes"), 1, "Input/output error");
  tracer.reset();
  EXPECT_EQ(server_->CheckAlive(), absl::OkStatus());

  server_->Kill();
  Serve();
  EXPECT_EQ(Succeeds(Start({"log-read"})), "one\n");
}

TEST_F(Disk, FullOneRefusesANewRegionAndStillServesAnOldOne) {
  const std::string disk = PathOf("disk");
  ASSERT_TRUE(std::filesystem::create_directory(disk));
  ASSERT_EQ(mount("none", disk.c_str(), "tmpfs", 0, "size=2m"), 0);
  Serve(ServeCommand(disk + "/old") + Words{"--emulated"});
  Fails(StartProgram(ServeCommand(disk + "/new", "4MiB")), 1, "No space left");
  EXPECT_FALSE(std::filesystem::exists(disk + "/new"));

  MakeFile("disk/filler", std::string(2 << 20, 'x'));
  ASSERT_EQ(std::filesystem::space(disk).available, 0);
  const std::string bytes = RandomBytes(1 << 20, /*seed=*/1);
  Succeeds(Start({"put", "--offset=0", "-"}, bytes));
  EXPECT_TRUE(Get(0, bytes.size()) == bytes);
  server_.reset();
  EXPECT_EQ(umount(disk.c_str()), 0);
}

TEST_F(Disk, AnOverlayIsOnlyAsDurableAsItsUpperDirectory) {
  const std::string memory = PathOf("in memory"), merged = PathOf("merged");
  for (const std::string& path : {memory, merged, PathOf("lower")})
    std::filesystem::create_directory(path);
  ASSERT_EQ(mount("none", memory.c_str(), "tmpfs", 0, ""), 0);
  const auto mount_overlay = [&](const std::string& parent, const std::string& more) {
    for (const char* name : {"/upper", "/work"}) std::filesystem::create_directories(parent + name);
    const std::string options = absl::StrCat("lowerdir=", PathOf("lower"), ",upperdir=", parent,
                                             "/upper,workdir=", parent, "/work", more);
    return mount("none", merged.c_str(), "overlay", 0, options.c_str()) == 0;
  };
  const auto expect_durability = [&](const std::string& durability) {
    EXPECT_EQ(apps::IsInVolatileMemory(flit::internal::UniqueFd(open(merged.c_str(), O_RDONLY))),
              durability == "none");
    Serve(ServeCommand(merged + "/region"));
    EXPECT_EQ(ReportOf({"info"}).Text("durability"), durability);
    server_.reset();
    EXPECT_EQ(umount(merged.c_str()), 0);
  };

  ASSERT_TRUE(mount_overlay(memory, ""));
  expect_durability("none");
  // As in a container, which cannot see its upper directory.
  ASSERT_TRUE(mount_overlay(memory, ""));
  ASSERT_EQ(umount2(memory.c_str(), MNT_DETACH), 0);
  expect_durability("none");

  // An overlay cannot be the upper directory of another.
  if (struct statfs own = {};
      statfs(merged.c_str(), &own) == 0 && own.f_type == OVERLAYFS_SUPER_MAGIC)
    return;
  ASSERT_TRUE(mount_overlay(PathOf("plain"), ""));
  expect_durability("file-sync");
  ASSERT_TRUE(mount_overlay(PathOf("unsynced"), ",volatile"));
  expect_durability("none");
  // The kernel leaves its work directory without permissions.
  std::filesystem::permissions(PathOf("unsynced/work/work"), std::filesystem::perms::owner_all);
}

using Devices = ProgramTest;

// A test cannot make these devices, so it lays out their directories as sysfs does.
TEST_F(Devices, AreVolatileIfAnyPartIsDram) {
  const auto is_volatile = [&](const std::string& path) {
    std::filesystem::create_directories(PathOf(path));
    return apps::IsVolatileDevice(PathOf(path));
  };
  EXPECT_FALSE(is_volatile("pci0000:00/nvme/nvme0/nvme0n1/nvme0n1p1"));
  EXPECT_TRUE(is_volatile("virtual/block/zram0"));
  EXPECT_TRUE(is_volatile("virtual/block/ram0/ram0p1"));
  EXPECT_TRUE(is_volatile("platform/e820_pmem/ndbus0/region0/namespace0.0/block/pmem0"));

  const std::string nvdimm = "ACPI0012:00/ndbus1/region1/namespace1.0/block/pmem1";
  EXPECT_FALSE(is_volatile(nvdimm));
  MakeFile("ACPI0012:00/ndbus1/region1/devtype", "nd_volatile\n");
  EXPECT_TRUE(is_volatile(nvdimm));

  EXPECT_FALSE(is_volatile("virtual/block/dm-0/slaves"));
  std::filesystem::create_symlink("../../zram0", PathOf("virtual/block/dm-0/slaves/zram0"));
  EXPECT_TRUE(is_volatile("virtual/block/dm-0"));

  EXPECT_FALSE(is_volatile("virtual/block/loop0/loop"));
  MakeFile("virtual/block/loop0/loop/backing_file", PathOf("image\n"));
  EXPECT_FALSE(is_volatile("virtual/block/loop0"));
  MakeFile("virtual/block/loop0/loop/backing_file", "/dev/shm/image (deleted)\n");
  EXPECT_TRUE(is_volatile("virtual/block/loop0"));
}

using Quota = ProgramTest;

TEST_F(Quota, FileSizeLimitIsAnErrorAndNotASignal) {
  Fails(StartProgram(Words{"prlimit", "--fsize=65536"} + ServeCommand(region_file_)), 1,
        "File too large");
  EXPECT_FALSE(std::filesystem::exists(region_file_));
}

}  // namespace
}  // namespace flit::testing
