// The service with real files, real sync threads and a client on each of several threads.

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "flit/apps/pm/log.h"
#include "flit/apps/pm/service.h"
#include "flit/apps/support/background.h"
#include "flit/apps/support/bytes.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

TEST(Service, WritersOfSeparateRangesShareAFile) {
  constexpr uint64_t kPart = 1 << 20;
  constexpr int kWriters = 3;
  constexpr int kRecords = 500;
  const std::string path = ::testing::TempDir() + "/shared.region";
  std::filesystem::remove(path);
  pm::Service service = Must(pm::Service::Open(
      {.regions = {{.name = "r", .path = path, .size = kWriters * kPart, .create = true}},
       .emulated = true}));
  Server server = Must(Server::Start({.pin_threads = false},
                                     [&](Endpoint& endpoint, int) { service.Serve(endpoint); }));

  const auto write = [&](int writer) {
    Endpoint endpoint = Must(Endpoint::Create());
    const pm::OpenOptions options = {.range = pm::Range{writer * kPart, kPart},
                                     .timeout = std::chrono::minutes(2)};
    pm::Log log =
        Must(pm::Log::Open(Must(pm::Region::Open(endpoint, server.address(), "r", options))));
    for (int i = 1; i < kRecords; ++i) {
      log.Append(std::to_string(writer * 1000 + i), {});
      endpoint.Poll();
    }
    Must(log.Append("last of " + std::to_string(writer)));
    EXPECT_EQ(Must(log.Read(0)).records.size(), kRecords);
  };
  {
    std::vector<std::jthread> writers;
    writers.reserve(kWriters);
    for (int writer = 0; writer < kWriters; ++writer) writers.emplace_back(write, writer);
  }
  server.Shutdown(std::chrono::seconds(1)).IgnoreError();

  std::ifstream file(path);
  const std::string stored(std::istreambuf_iterator<char>(file), {});
  for (int writer = 0; writer < kWriters; ++writer) {
    EXPECT_EQ(stored.find("last of " + std::to_string(writer)) / kPart, writer);
  }
}

TEST(Service, NeedsToBeToldToCreateAndOutlivesItsEndpoint) {
  pm::ServiceOptions options = {.regions = {{"r", ::testing::TempDir() + "/new.region", 4096}},
                                .emulated = true};
  std::filesystem::remove(options.regions[0].path);
  EXPECT_TRUE(absl::IsNotFound(pm::Service::Open(options).status()));
  options.regions[0].create = true;
  pm::Service service = Must(pm::Service::Open(options));
  auto endpoint = std::make_unique<Endpoint>(Must(Endpoint::Create({.listen = "127.0.0.1:0"})));
  service.Serve(*endpoint);
  pm::Region region = Must(pm::Region::Open(*endpoint, endpoint->address(), "r"));
  region.Drain(pm::FlushType::kPersistence, {});
  endpoint->Poll();
  endpoint.reset();
  EXPECT_EQ(service.stats().handles, 1);
  EXPECT_EQ(service.SetGrants({{"k1", "r"}}), absl::OkStatus());
  EXPECT_EQ(service.stats().handles, 0);
  EXPECT_FALSE(region.Drain().ok());
}

TEST(Fork, AChildFailsToUseWhatItInheritsAndHoldsNoFile) {
  const pm::ServiceOptions options = {
      .regions = {{"r", ::testing::TempDir() + "/forked.region", 4096, true}}, .emulated = true};
  std::filesystem::remove(options.regions[0].path);
  std::optional service = Must(pm::Service::Open(options));
  auto endpoint = std::make_unique<Endpoint>(Must(Endpoint::Create({.listen = "127.0.0.1:0"})));
  service->Serve(*endpoint);
  std::optional log =
      Must(pm::Log::Open(Must(pm::Region::OpenReplicated(*endpoint, {endpoint->address()}, "r"))));
  Must(log->Append("before"));
  auto idle = apps::NewBackgroundThread(endpoint->mailbox());
  idle->Run([] {}, {});
  int ready[2], finish[2];
  ASSERT_EQ(pipe(ready) | pipe(finish), 0);
  char byte = 0;

  const pid_t child = fork();
  if (child == 0) {
    close(finish[1]);
    for (const absl::Status& status :
         {log->Append("child").status(), log->Read(0).status(), log->Trim(log->end()),
          log->region().Write(0, apps::AsBytes("x")), log->region().Drain(), log->region().Repair(),
          service->SetGrants({}), service->durability("r").status(),
          pm::Region::Open(*endpoint, endpoint->address(), "r").status()}) {
      if (!absl::IsFailedPrecondition(status)) _exit(1);
    }
    log->region().Close();
    log.reset();
    endpoint.reset();
    service.reset();
    idle.reset();
    close(ready[1]);
    _exit(static_cast<int>(read(finish[0], &byte, 1)));
  }
  close(ready[1]);
  EXPECT_EQ(read(ready[0], &byte, 1), 0);
  Must(log->Append("after"));
  EXPECT_EQ(Must(log->Read(0)).records.size(), 2);
  log.reset();
  endpoint.reset();
  service.reset();
  EXPECT_EQ(pm::Service::Open(options).status(), absl::OkStatus());
  for (const int end : {ready[0], finish[0], finish[1]}) close(end);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace flit::testing
