// `flit-pm demo`, which shows the service's features and checks each claim.

#include <algorithm>
#include <fstream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/harness/narration.h"
#include "flit/apps/harness/server_process.h"
#include "flit/apps/pm/cli/commands.h"
#include "flit/apps/pm/cli/connection.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm::cli {
namespace {

using apps::ServerProcess;
using apps::Show;

constexpr uint64_t kRegionBytes = 4 << 20;
constexpr char kAnyPort[] = "127.0.0.1:0";
constexpr std::string_view kGreeting = "Hello, persistent world";
constexpr Range kGreetingRange = {0, kGreeting.size()};

std::string RecordNumber(size_t number) { return absl::StrCat("record ", number); }

// Servers that keep their regions in one directory, and a client of theirs.
class Demo {
 public:
  Demo(const apps::TransportFlags& transport, const apps::TemporaryDirectory& directory)
      : directory_(directory) {
    flags_.transport = transport;
  }

  absl::Status Run() {
    if (absl::Status status = Begin(); !status.ok()) return status;
    return apps::Narrate(
        {{"An image of a remote region", [this] { return ShowImage(); }},
         {"Verify", [this] { return ShowVerify(); }},
         {"Fencing", [this] { return ShowFencing(); }},
         {"A log", [this] { return ShowLog(); }},
         {"A crash", [this] { return ShowCrash(); }},
         {"Three replicas, and a quorum of two", [this] { return ShowReplicas(); }}});
  }

 private:
  // Each server has two regions, "image" and "log".
  absl::Status StartServer(const std::string& name, const std::string& listen) {
    // --emulated changes nothing unless the directory is in memory.
    std::vector<std::string> command = {apps::OwnExecutable(), "serve", "--create", "--emulated",
                                        "--listen=" + listen};
    for (const char* const region : {"image", "log"}) {
      command.push_back(
          absl::StrCat("--region=", region, "=", FileOf(name, region), ":", kRegionBytes));
    }

    absl::StatusOr<ServerProcess> server = ServerProcess::Start(flags_.transport.ForChild(command));
    if (!server.ok()) return server.status();
    servers_.push_back(*std::move(server));
    return absl::OkStatus();
  }

  std::string FileOf(const std::string& server, const std::string& region) const {
    return directory_.PathOf(server + "." + region);
  }

  // Reads the server's file directly, so as not to rely on the server's answer.
  bool ImageFileStartsWith(const std::string& server, std::string_view expected) const {
    std::string found(expected.size(), '\0');
    std::ifstream(FileOf(server, "image")).read(found.data(), std::ssize(found));
    return found == expected;
  }

  absl::Status Begin() {
    if (absl::Status status = StartServer("single", kAnyPort); !status.ok()) return status;
    flags_.connect = {servers_.back().address()};
    absl::StatusOr<std::unique_ptr<Connection>> connection = Connection::Start(flags_);
    if (!connection.ok()) return connection.status();
    connection_ = *std::move(connection);
    return absl::OkStatus();
  }

  absl::Status LeaveMemif() {
    if (!flags_.transport.UsesMemif()) return absl::OkStatus();
    connection_.reset();
    absl::Status status = servers_.back().Stop().status();
    flags_.transport.name = "udp";
    flags_.transport.mtu = 0;
    if (status.ok()) status = Begin();
    return Show(status, true, "memif reaches only one server process, so the rest runs over UDP.");
  }

  // On the server that was started last.
  absl::StatusOr<Region> Open(const std::string& region, bool mirror = false) {
    OpenOptions options = connection_->Options(Access::kReadWrite);
    options.mirror = mirror;
    return Region::Open(connection_->endpoint(), servers_.back().address(), region, options);
  }

  absl::StatusOr<Log> OpenLog() {
    absl::StatusOr<Region> region = Open("log");
    if (!region.ok()) return region.status();
    return Log::Open(*std::move(region));
  }

  // How many records the log has. An error unless they are numbered from zero, without a gap.
  static absl::StatusOr<size_t> CountRecords(Log& log) {
    size_t count = 0;
    for (uint64_t position = log.begin();;) {
      const absl::StatusOr<LogPage> page = log.Read(position);
      if (!page.ok()) return page.status();
      if (page->records.empty()) return count;
      for (const LogRecord& record : page->records) {
        if (record.bytes != RecordNumber(count++)) return absl::DataLossError("a record is wrong");
      }
      position = page->next;
    }
  }

  // Keeps a window of appends in flight until `total` have been acknowledged, and leaves it full.
  absl::Status AppendUntil(Log& log, size_t total) {
    while (acknowledged_ < total && append_status_.ok()) {
      while (appended_ - acknowledged_ < kWindow) {
        log.Append(RecordNumber(appended_++), [this](absl::StatusOr<uint64_t> position) {
          if (position.ok()) ++acknowledged_;
          append_status_.Update(position.status());
        });
      }
      connection_->endpoint().RunOnce();
    }
    return append_status_;
  }

  absl::Status ShowImage() {
    absl::StatusOr<Region> region = Open("image", /*mirror=*/true);
    if (!region.ok()) return region.status();
    std::ranges::copy(apps::AsBytes(kGreeting), region->image().begin());
    absl::Status status = region->Flush(kGreetingRange);
    status.Update(region->Drain());
    const RegionInfo info = region->info();
    region->Close();
    return Show(status, ImageFileStartsWith("single", kGreeting),
                absl::StrCat("After a store, Flush and Drain, the server's file holds \"",
                             std::string(kGreeting), "\".\n  The durability is ",
                             NameOf(info.durability), ", on the ", NameOf(info.path),
                             " path, with --transport ", flags_.transport.name, "."));
  }

  absl::Status ShowVerify() {
    absl::StatusOr<Region> region = Open("image");
    if (!region.ok()) return region.status();
    const uint32_t ours = Crc32c(apps::AsBytes(kGreeting));
    const absl::StatusOr<uint32_t> theirs = region->Checksum(kGreetingRange);
    const absl::Status status =
        Show(theirs.status(), theirs.value_or(0) == ours,
             absl::StrFormat("The CRC32C of the persistent copy is %08x, as ours is.", ours));
    if (!status.ok()) return status;
    region->Verify(kGreetingRange, ~ours, {});
    region->AtomicWrite(0, 0).IgnoreError();
    const bool stopped = absl::IsDataLoss(region->Drain());
    region->Close();
    return Show(status, stopped && ImageFileStartsWith("single", kGreeting),
                "A Verify that does not match stops the atomic write queued behind it.");
  }

  absl::Status ShowFencing() {
    absl::StatusOr<Region> earlier = Open("image");
    if (!earlier.ok()) return earlier.status();
    absl::StatusOr<Region> later = Open("image");
    if (!later.ok()) return later.status();
    absl::Status refusal = earlier->Write(0, apps::AsBytes("stale"));
    refusal.Update(earlier->Drain());
    const absl::Status status = later->Drain();
    const std::string claim =
        absl::StrCat("A writer opens at epoch ", later->info().epoch, ", and the one of epoch ",
                     earlier->info().epoch, " can no longer write.");
    earlier->Close();
    later->Close();
    return Show(status, !refusal.ok() && ImageFileStartsWith("single", kGreeting), claim);
  }

  absl::Status ShowLog() {
    absl::StatusOr<Log> log = OpenLog();
    if (!log.ok()) return log.status();
    for (; appended_ < 3; ++appended_, ++acknowledged_) {
      const absl::StatusOr<uint64_t> position = log->Append(RecordNumber(appended_));
      const absl::Status status =
          Show(position.status(), position.value_or(0) < log->end(),
               absl::StrCat("\"", RecordNumber(appended_), "\" is durable at position ",
                            position.value_or(0), "."));
      if (!status.ok()) return status;
    }
    const absl::StatusOr<size_t> count = CountRecords(*log);
    log->region().Close();
    return Show(count.status(), count.value_or(0) == appended_, "They read back in that order.");
  }

  absl::Status AppendAndKill() {
    absl::StatusOr<Log> log = OpenLog();
    if (!log.ok()) return log.status();
    const absl::Status status = AppendUntil(*log, 1000);
    log->Append(RecordNumber(appended_++), {});
    connection_->endpoint().Poll();
    servers_.back().Kill();
    return Show(
        status, acknowledged_ < appended_,
        absl::StrCat("The server gets SIGKILL, with ", acknowledged_, " records acknowledged and ",
                     appended_ - acknowledged_, " under way."));
  }

  absl::Status ShowCrash() {
    absl::Status status = LeaveMemif();
    if (status.ok()) status = AppendAndKill();
    if (status.ok()) status = StartServer("single", kAnyPort);
    if (!status.ok()) return status;
    absl::StatusOr<Log> log = OpenLog();
    if (!log.ok()) return log.status();
    const absl::StatusOr<size_t> count = CountRecords(*log);
    log->region().Close();
    return Show(count.status(), count.value_or(0) >= acknowledged_,
                absl::StrCat("After a restart the log has the first ", count.value_or(0),
                             ", so every one that was acknowledged."));
  }

  absl::Status ShowReplicas() {
    std::vector<std::string> addresses;
    for (const char* const name : {"first", "second", "third"}) {
      if (absl::Status status = StartServer(name, kAnyPort); !status.ok()) return status;
      addresses.push_back(servers_.back().address());
    }
    OpenOptions options = connection_->Options(Access::kReadWrite);
    options.quorum = 2;
    absl::StatusOr<Region> region =
        Region::OpenReplicated(connection_->endpoint(), addresses, "image", options);
    if (!region.ok()) return region.status();

    servers_.back().Kill();
    absl::Status status = region->Write(0, apps::AsBytes(kGreeting));
    status.Update(region->Drain());
    status =
        Show(status,
             ImageFileStartsWith("first", kGreeting) && ImageFileStartsWith("second", kGreeting) &&
                 !ImageFileStartsWith("third", kGreeting),
             "With the third killed, a write is durable on the other two.");
    if (status.ok()) status = StartServer("third", addresses.back());
    if (!status.ok()) return status;
    // Repair is for replicas that are known to be out. The region's timeout bounds this wait.
    while (region->status().ok() && region->replicas().back().status.ok()) {
      connection_->endpoint().RunOnce(std::chrono::milliseconds(10));
    }
    status = region->Repair();
    const uint64_t copied = region->stats().repaired_bytes;
    region->Close();
    return Show(status, ImageFileStartsWith("third", kGreeting) && copied < kRegionBytes,
                absl::StrCat("It returns, and comparing hashes repairs it with ", copied,
                             " of the region's ", kRegionBytes, " bytes."));
  }

  static constexpr size_t kWindow = 64;

  const apps::TemporaryDirectory& directory_;
  RegionFlags flags_;
  // Declared before the connection, whose destructor may still complete appends.
  size_t appended_ = 0;
  size_t acknowledged_ = 0;
  absl::Status append_status_;
  std::vector<ServerProcess> servers_;
  std::unique_ptr<Connection> connection_;
};

absl::Status RunDemo(const apps::TransportFlags& transport) {
  if (absl::Status status = transport.CheckForOwnServer("demo"); !status.ok()) return status;

  const auto directory = apps::PrepareDemo("flit-pm-demo");
  if (!directory.ok()) return directory.status();
  return Demo(transport, *directory).Run();
}

}  // namespace

void AddDemoCommand(apps::Program& program) {
  auto [command, transport] = program.Add(
      "demo", "Show and check each feature, with servers and files of its own", RunDemo);
  transport->AddTo(command);
  transport->AddRdmaTo(command);
}

}  // namespace flit::pm::cli
