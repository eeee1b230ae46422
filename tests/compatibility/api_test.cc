// A program written against version 0.1. It names every public function, and must go on compiling
// and passing as it is. Other suites pin typed services, and eRPC's API.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/pm/log.h"
#include "flit/apps/pm/rdma/rdma.h"
#include "flit/apps/pm/service.h"
#include "flit/rpc/channel.h"
#include "flit/rpc/metrics.h"
#include "flit/rpc/security/keyring.h"
#include "flit/rpc/server.h"
#include "flit/rpc/when.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/sim/network.h"
#include "flit/transport/verbs/verbs.h"
#include "flit/version.h"

namespace {

using namespace std::chrono_literals;
using Reply = absl::StatusOr<flit::MsgBuf>;
using ::testing::ElementsAre;

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

constexpr flit::MethodId kEcho = 1, kOnWorker = 2, kSwap = 3, kRefuse = 4;

void Echo(flit::Request request) {
  EXPECT_TRUE(request && !request.cancelled() && request.method() < flit::kFirstReservedMethod);
  EXPECT_EQ(request.body().size(), request.text().size());
  EXPECT_NE(request.deadline(), flit::Instant());
  EXPECT_FALSE(request.peer().address.empty());
  flit::Message reply(request.TryAllocate(0).value(), request.ShareBody());
  std::move(request).Reply(std::move(reply));
}

// Copies the first bulk to the second, in each of the ways that a coroutine can.
flit::Task<> Swap(flit::Request request) {
  const flit::BulkHandle from = request.bulk(), to = request.bulk(request.bulk_count() - 1);
  EXPECT_TRUE(from && from.readable() && to.writable());
  EXPECT_FALSE(from.PullBlocking(0, request.Allocate(1)).ok());
  EXPECT_FALSE(to.PushBlocking(0, request.Copy("x")).ok());
  from.Pull(0, request.Allocate(1), [](const Reply& byte) { EXPECT_OK(byte.status()); });
  to.Push(0, flit::Message(), [](const absl::Status& status) { EXPECT_OK(status); });
  Reply bytes = co_await from.PullAsync(0, request.Allocate(from.size()));
  const absl::Status pushed = co_await to.PushAsync(0, std::move(bytes).value());
  pushed.ok() ? std::move(request).Reply() : std::move(request).Fail(pushed);
}

void Serve(flit::Endpoint& endpoint, int /*shard*/) {
  endpoint.Handle(kEcho, Echo);
  endpoint.Handle(kOnWorker, flit::kOnWorker, Echo);
  endpoint.Handle(kSwap, Swap);
  std::vector<flit::MethodDefinition> methods;
  methods.push_back({.id = kRefuse,
                     .name = "refuse",
                     .run_on = flit::kOnDispatchThread,
                     .handler = flit::AsHandler([](flit::Request request) -> flit::Task<> {
                       std::move(request).Fail(absl::AbortedError("no"));
                       co_return;
                     })});
  EXPECT_OK(endpoint.Register(std::move(methods)));
}

class Api : public ::testing::Test {
 protected:
  flit::apps::TemporaryDirectory directory_ =
      flit::apps::TemporaryDirectory::Create("api", ::testing::TempDir()).value();
  flit::Server server_ = flit::Server::Start({.listen = "127.0.0.1:0"}, Serve).value();
  flit::Endpoint endpoint_ = flit::Endpoint::Create().value();
  flit::Session session_ = endpoint_.Connect(server_.address());
};

TEST_F(Api, Server) {
  EXPECT_EQ(server_.address(server_.shards() - 1), session_.address());
  EXPECT_OK(server_.mailbox(0).Post([] {}));
  EXPECT_EQ(server_.AllStats(1s).size(), 1u);
  const flit::EndpointStats stats[] = {server_.stats(0)};
  EXPECT_THAT(flit::FormatPrometheus(stats) + flit::FormatPrometheus(server_),
              ::testing::HasSubstr("flit_shard_up"));
  EXPECT_THAT(flit::kPrometheusContentType, ::testing::StartsWith("text/plain"));
  EXPECT_OK(server_.Shutdown(1min));
  EXPECT_OK(server_.Shutdown(flit::kNever));
  EXPECT_FALSE(
      flit::Server::Start({}, [](flit::Endpoint&, int) { return absl::AbortedError(""); }).ok());
  EXPECT_TRUE(flit::kMaxBulks >= 16 && flit::kMaxMessageBytes >= 1 << 30 &&
              flit::kMinRateLimit <= 100e3);
  EXPECT_STRNE(flit::kVersion, "");
}

TEST_F(Api, Session) {
  EXPECT_OK(session_.SetRateLimit(flit::kNoRateLimit));
  EXPECT_EQ(session_.CallBlocking(kOnWorker, session_.Copy("hi"))->text(), "hi");
  EXPECT_TRUE(flit::MayHaveRun(session_.CallBlocking(kRefuse, {}, {.timeout = 1min}).status()));
  int done = 0;
  session_.Call(kEcho, session_.Allocate(1), [&](const Reply& reply) { done += reply.ok(); });
  const flit::CallId id = session_.Call(kEcho, session_.TryAllocate(1).value(),
                                        {.timeout = flit::kForever, .deadline = flit::kNever},
                                        [&](const Reply& reply) { done += !reply.ok(); });
  EXPECT_TRUE(session_.Cancel(id));
  while (done < 2) endpoint_.RunOnce();
  EXPECT_TRUE(session_ && session_.state() == flit::SessionState::kConnected);
  EXPECT_EQ(session_.stats().backlog, 0u);
}

TEST_F(Api, Channel) {
  const flit::Channel channel =
      flit::Channel::Create(server_.address(), {.transport = "udp"}).value();
  channel.Cancel(channel.Call(kEcho, channel.Allocate(1), {}));
  channel.Call(kEcho, channel.TryAllocate(1).value(), {.timeout = 1min}, [](const Reply&) {});
  EXPECT_EQ(channel.CallBlocking(kEcho, channel.Copy("hi"))->text(), "hi");
  EXPECT_EQ(channel.state(), flit::SessionState::kConnected);
  EXPECT_EQ(channel.address(), server_.address());
  EXPECT_EQ(channel.stats().reconnects, 0u);
  static std::byte memory[64];
  EXPECT_OK(channel.RegisterMemory(memory, flit::Pinning::kOnDemand).status());
}

TEST_F(Api, Endpoint) {
  bool ran = false;
  EXPECT_TRUE(endpoint_.CancelTimer(endpoint_.RunAfter(1h, [] {})));
  EXPECT_OK(endpoint_.mailbox().Post(flit::Function<void()>([&] { ran = true; })));
  EXPECT_GE(endpoint_.descriptor(), 0);
  EXPECT_LT(endpoint_.NextDeadline(), endpoint_.Now() + 1h);
  while (!ran) endpoint_.Poll() || endpoint_.RunOnce(1ms);
  EXPECT_FALSE(endpoint_.address().empty());
  EXPECT_EQ(endpoint_.stats().calls_started, 0u);
  endpoint_.BeginShutdown();
  EXPECT_TRUE(endpoint_.IsDrained());
  endpoint_.DetachThread();
}

TEST_F(Api, Coroutines) {
  endpoint_.Spawn(endpoint_.Sleep(1h));
  std::vector<flit::PendingCall> calls;
  calls.push_back(session_.CallAsync(kEcho, endpoint_.Copy("a")));
  calls.push_back(session_.CallAsync(kEcho, {}, {.timeout = 1min}, endpoint_.Allocate(9)));
  EXPECT_TRUE(calls[1].Cancel());
  flit::Task<absl::Status> first = flit::WhenFirst(1, calls);
  while (!first.done()) endpoint_.RunOnce();
  EXPECT_OK(first.result());
  EXPECT_FALSE(endpoint_.RunUntilDone(flit::WhenAll(calls)).ok());
  EXPECT_TRUE(calls[0].done() && calls[0].result()->text() == "a");
}

TEST_F(Api, Buffers) {
  flit::MsgBuf buffer = endpoint_.Copy("abcd");
  buffer.Resize(3);
  EXPECT_TRUE(!buffer.empty() && buffer.size() <= buffer.capacity());
  EXPECT_EQ(buffer.end() - buffer.begin(), 3);
  *buffer.data() = std::byte{'A'};
  const flit::SharedBuf shared = std::move(buffer).Share();
  EXPECT_TRUE(!shared.empty() && shared.data() + shared.size() == shared.end());
  const flit::Message message(endpoint_.Copy(std::span(shared.begin(), 1)), shared.Slice(1, 2));
  EXPECT_THAT((std::array{message.prefix().text(), message.body().text()}), ElementsAre("A", "bc"));
  EXPECT_EQ(message.size(), 3u);
  static std::byte memory[64];
  const flit::MemoryRegion region = endpoint_.RegisterMemory(memory).value();
  EXPECT_EQ(region.Wrap(memory, [] {})->data(), memory);
  EXPECT_OK(endpoint_.TryAllocate(1).status());
}

TEST_F(Api, Bulk) {
  std::byte from[] = {std::byte{1}, std::byte{2}}, to[2] = {};
  const iovec segments[] = {{to, 1}, {to + 1, 1}};
  const flit::Bulk bulks[] = {flit::Bulk::Readable(from), {segments, flit::BulkAccess::kReadWrite}};
  EXPECT_TRUE(bulks[0].access() == flit::BulkAccess::kRead && bulks[1].segments().size() == 2);
  flit::PendingCall call = session_.CallWithBulk(kSwap, {}, bulks);
  while (!call.done()) endpoint_.RunOnce();
  EXPECT_THAT(to, ::testing::ElementsAreArray(from));
  EXPECT_OK(
      session_.CallBlocking(kSwap, {}, {.bulk = {bulks[0], flit::Bulk::Writable(to)}}).status());
}

TEST_F(Api, Keys) {
  const std::string path = directory_.PathOf("keys");
  EXPECT_OK(flit::GenerateKeyFile(path, "first"));
  const flit::Keyring keys = flit::Keyring::Load(path).value();
  EXPECT_OK(keys.Reload(path));
  EXPECT_OK(keys.Add("second", std::array<std::byte, flit::Keyring::kKeyBytes>()));
  EXPECT_OK(keys.Remove("first"));
  EXPECT_THAT(keys.names(), ElementsAre("second"));
  EXPECT_OK(flit::Endpoint::Create({.keys = keys}).status());
}

TEST_F(Api, DevicesRefuseBadOptions) {
  EXPECT_TRUE(absl::IsInvalidArgument(flit::RegisterDpdk({.address = "bad"})));
  EXPECT_TRUE(absl::IsInvalidArgument(flit::RegisterVerbs({.mtu = 1})));
  EXPECT_TRUE(absl::IsInvalidArgument(flit::pm::OpenRdma({.mtu = 1}).status()));
}

TEST_F(Api, Simulator) {
  flit::sim::Network network = flit::sim::Network::Create({.seed = 2}).value();
  const flit::sim::Host host = network.AddHost("a", {.mtu = 1500}).value();
  flit::Endpoint endpoint =
      flit::Endpoint::Create({.transport = host.transport(), .listen = host.name() + ":1"}).value();
  EXPECT_OK(network.Drive(endpoint));
  EXPECT_OK(network.SetFaults({.loss = 0.5}));
  network.Block(host, network.AddHost("b").value());
  host.Pause(1s);
  network.Heal();
  network.SetFilter([](const flit::sim::Datagram&) { return true; });
  EXPECT_OK(network.Inject({.from = "b:1", .to = "a:1", .bytes = std::array<std::byte, 1>()}));
  const flit::Instant start = network.Now();
  network.RunFor(1s);
  EXPECT_TRUE(network.RunUntil([&] { return network.Now() - start >= 1s; }, 1s));
  EXPECT_EQ(host.bytes_delivered() + network.stats().packets_sent, 0u);
  EXPECT_LT(host.bytes_received(), 100u);
  host.Crash();
}

class PmApi : public Api {
 protected:
  void SetUp() override {
    EXPECT_OK(service_.SetGrants({}));
    service_.Serve(endpoint_);
  }

  flit::pm::Region Open() {
    return flit::pm::Region::Open(endpoint_, endpoint_.address(), "r", {.mirror = true}).value();
  }

  flit::pm::Region::Done Counted() {
    ++pending_;
    return [this](const absl::Status& status) {
      EXPECT_OK(status);
      --pending_;
    };
  }

  auto CountedResult() {
    return [done = Counted()](const auto& result) mutable { done(result.status()); };
  }

  void Finish() {
    while (pending_ != 0) endpoint_.RunOnce();
  }

  int pending_ = 0;
  flit::pm::Service service_ =
      flit::pm::Service::Open(
          {.regions = {{.name = "r", .path = directory_.PathOf("r"), .size = 4096, .create = true}},
           .emulated = true})
          .value();
  flit::Endpoint endpoint_ = flit::Endpoint::Create({.listen = "127.0.0.1:0"}).value();
};

TEST_F(PmApi, Region) {
  using flit::pm::FlushType;
  flit::pm::Region region = Open();
  const flit::pm::Range ranges[] = {{.offset = 0, .length = 16}};
  EXPECT_TRUE(region.info().range.Contains(ranges[0]) && ranges[0].Overlaps({15, ranges[0].end()}));
  EXPECT_OK(region.Write(0, std::as_bytes(std::span("abc"))));
  EXPECT_OK(region.AtomicWrite(8, 1));
  EXPECT_OK(region.Flush(ranges[0]));
  EXPECT_OK(region.Drain());
  EXPECT_OK(region.Persist(ranges, FlushType::kDeep));
  EXPECT_OK(region.PersistAndVerify(ranges));
  std::byte read[16];
  EXPECT_OK(region.Read(0, read));
  const uint32_t crc = flit::pm::Crc32c(region.image().first(16));
  EXPECT_EQ(region.Checksum(ranges[0]).value(), flit::pm::Crc32c(read));
  EXPECT_OK(region.Verify(ranges[0], crc));

  region.Drain(FlushType::kVisibility, Counted());
  region.Persist(ranges, FlushType::kPersistence, Counted());
  region.PersistAndVerify(ranges, Counted());
  region.Read(0, read, Counted());
  region.Checksum(ranges[0], CountedResult());
  region.Verify(ranges[0], crc, Counted());
  Finish();
  EXPECT_OK(region.status());
  EXPECT_EQ(region.queued_bytes() + region.stats().rdma_writes, 0u);
  EXPECT_STREQ(NameOf(region.info().durability), NameOf(service_.durability("r").value()));
  EXPECT_STREQ(NameOf(region.info().path), "rpc");
  EXPECT_STREQ(NameOf(FlushType::kDeep), "deep");
  region.Close();
  EXPECT_EQ(service_.stats().handles, 0u);
  flit::pm::Region::Open(endpoint_, endpoint_.address(), "r", {}, CountedResult());
  Finish();
}

TEST_F(PmApi, Replicas) {
  flit::pm::Region::OpenReplicated(endpoint_, {endpoint_.address()}, "r", {}, CountedResult());
  Finish();
  flit::pm::Region region =
      flit::pm::Region::OpenReplicated(endpoint_, {endpoint_.address()}, "r").value();
  EXPECT_OK(region.Repair());
  region.Repair(Counted());
  Finish();
  EXPECT_EQ(region.replicas().size(), 1u);
}

TEST_F(PmApi, Log) {
  flit::pm::Log::Open(Open(), {.verify = false}, CountedResult());
  Finish();
  flit::pm::Log log = flit::pm::Log::Open(Open()).value();
  EXPECT_FALSE(log.CheckRoom(std::min(log.capacity(), flit::pm::Log::kMaxRecordBytes)).ok());
  const uint64_t position = log.Append("one").value();
  EXPECT_EQ(log.Read(position)->records.at(0).bytes, "one");
  log.Append("two", CountedResult());
  log.Read(position, 100, CountedResult());
  Finish();
  log.Trim(log.begin(), Counted());
  Finish();
  EXPECT_OK(log.Trim(log.end()));
  EXPECT_OK(log.region().status());
}

}  // namespace
