#include "tests/pm/vm/fixture.h"

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "flit/apps/pm/rdma/rdma.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/transport/verbs/connection/persistence_verbs.h"

namespace flit::testing {
namespace {

// A guest on a busy host may stand still for seconds.
constexpr Duration kPatience = std::chrono::seconds(30);

const char* OtherHost() { return std::getenv("FLIT_LAB_HOST"); }
std::string LabHost() { return OtherHost() != nullptr ? OtherHost() : "10.9.0.1"; }

class OwnLab final : public ::testing::Environment {
 public:
  void SetUp() override {
    if (OtherHost() == nullptr) thread_ = std::thread([this] { RunLab(LabHost(), stop_); });
  }
  void TearDown() override {
    stop_ = true;
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

[[maybe_unused]] const auto* const kOwnLab = ::testing::AddGlobalTestEnvironment(new OwnLab);

}  // namespace

std::vector<pm::Path> PathsOfThisBuild() {
  std::vector<pm::Path> paths = {pm::Path::kRpc, pm::Path::kOneSided};
  if (std::getenv("FLIT_TEST_RDMA_PATHS_ONLY") != nullptr) paths.erase(paths.begin());
  if (internal::verbs::BuiltWithPersistenceVerbs()) paths.push_back(pm::Path::kNative);
  return paths;
}

std::vector<std::byte> Bytes(size_t size, uint64_t seed) {
  std::vector<std::byte> bytes(size);
  FillPattern(bytes, seed);
  return bytes;
}

LabTest::LabTest() : lab_(NewEndpoint().Connect(LabHost() + kLabPort)) {}

void LabTest::Start(const LabOrder& order) { address_ = Ask(kLabStart, order); }

std::string LabTest::Ask(LabMethod method, const LabOrder& order) {
  Endpoint& endpoint = endpoints_.front();
  const Instant deadline = endpoint.Now() + kPatience;
  while (true) {
    absl::StatusOr<MsgBuf> reply =
        lab_.CallBlocking(method, endpoint.Copy(std::as_bytes(std::span(&order, 1))));
    if (reply.ok() || endpoint.Now() > deadline) return std::string(Must(std::move(reply)).text());
    // The lab may still be starting.
    endpoint.RunUntilDone(endpoint.Sleep(std::chrono::milliseconds(50)));
    lab_ = endpoint.Connect(LabHost() + kLabPort);
  }
}

pm::ServiceStats LabTest::ServiceStats() {
  pm::ServiceStats stats;
  std::memcpy(static_cast<void*>(&stats), Ask(kLabStats).data(), sizeof(stats));
  return stats;
}

Endpoint& LabTest::NewEndpoint(int key) {
  EndpointOptions options = {.default_timeout = kPatience, .peer_timeout = kPatience};
  if (key != 0) options.keys = KeysNumbered({key});
  return endpoints_.emplace_back(Must(Endpoint::Create(options)));
}

pm::OpenOptions LabTest::Options(std::optional<pm::Path> path) {
  static const std::shared_ptr<pm::Rdma> rdma = Must(pm::OpenRdma());
  return {.rdma = rdma, .path = path, .timeout = kPatience / 2};
}

absl::StatusOr<pm::Region> LabTest::Open(const pm::OpenOptions& options, int key) {
  return pm::Region::Open(NewEndpoint(key), address_, kRegionName, options);
}

std::vector<std::byte> LabTest::Contents(pm::Range range, int key) {
  std::vector<std::byte> bytes(range.length);
  pm::Region reader = Must(Open({.access = pm::Access::kRead, .timeout = kPatience}, key));
  EXPECT_EQ(reader.Read(range.offset, bytes), absl::OkStatus());
  return bytes;
}

}  // namespace flit::testing
