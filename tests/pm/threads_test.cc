#include <filesystem>
#include <fstream>
#include <thread>

#include "flit/apps/common/bytes.h"
#include "flit/apps/pm/log.h"
#include "flit/apps/pm/service.h"
#include "flit/rpc/server.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

// Real files, real sync threads and a client on each of several threads.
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

}  // namespace
}  // namespace flit::testing
