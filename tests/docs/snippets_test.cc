// The manual's snippets, as they stand there. They name ports and addresses, so they run in a
// network namespace. tests/docs/check holds the manual to this file.

#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>

#include "flit/apps/pm/rdma/rdma.h"
#include "flit/apps/pm/region.h"
#include "flit/apps/pm/service.h"
#include "flit/rpc/channel.h"
#include "flit/rpc/cluster/replica_channel.h"
#include "flit/rpc/http/http_listener.h"
#include "flit/rpc/security/keyring.h"
#include "flit/rpc/server.h"
#include "flit/tests/process/namespaces.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/sim/network.h"

namespace {

using namespace std::chrono_literals;

constexpr flit::MethodId kGet = 1, kScan = 2, kPut = 3, kGreet = 4, kWrite = 5;

void Get(flit::Request request) { std::move(request).Reply(); }
constexpr auto Scan = Get, Greet = Get;

flit::Task<absl::Status> Copy(flit::Session& from, flit::Session& to) {
  absl::StatusOr<flit::MsgBuf> value = co_await from.CallAsync(kGet, from.Copy("key"));
  if (!value.ok()) co_return value.status();
  co_return (co_await to.CallAsync(kPut, *std::move(value), {.timeout = 1s})).status();
}

flit::Task<> Write(flit::Request request) {
  const flit::BulkHandle data = request.bulk();
  absl::StatusOr<flit::MsgBuf> head = co_await data.PullAsync(0, request.Allocate(4096));
  std::move(request).Reply(std::move(head).value());
}

void SetUp(flit::Endpoint& endpoint, int /*shard*/) {
  endpoint.Handle(kGet, Get);
  endpoint.Handle(kPut, Get);
  endpoint.Handle(kGreet, Greet);
  endpoint.Handle(kWrite, Write);
}

void ServeAndCall() {
  absl::StatusOr<flit::Server> server = flit::Server::Start(
      {.listen = "127.0.0.1:31850", .threads = 2}, [](flit::Endpoint& endpoint, int shard) {
        endpoint.Handle(kGet, Get);
        endpoint.Handle(kScan, flit::kOnWorker, Scan);
      });
  absl::StatusOr<flit::Channel> channel = flit::Channel::Create("127.0.0.1:31850");
  absl::StatusOr<flit::MsgBuf> reply =
      channel->CallBlocking(kGet, channel->Copy("key"), {.timeout = 5s});
  EXPECT_TRUE(server.ok() && reply.ok());
}

void SayHello() {
  const flit::Server server = flit::Server::Start({.listen = "127.0.0.1:31850"}, SetUp).value();
  absl::StatusOr<flit::Endpoint> endpoint = flit::Endpoint::Create();
  flit::Session session = endpoint->Connect("127.0.0.1:31850");
  absl::StatusOr<flit::MsgBuf> reply = session.CallBlocking(kGreet, endpoint->Copy("world"));
  EXPECT_EQ(reply.status(), absl::OkStatus());
}

void CallReplicas() {
  const flit::Server server = flit::Server::Start({.listen = "0.0.0.0:31850"}, SetUp).value();
  auto listener = flit::HttpListener::Start("0.0.0.0:9464", server);
  auto stores = flit::ReplicaChannel::Create({"127.0.0.2:31850", "127.0.0.3:31850"});
  auto reply = stores->CallBlocking(kGet, stores->Copy("key"), {.idempotent = true});
  flit::Endpoint endpoint = flit::Endpoint::Create().value();
  auto set = flit::ReplicaSet::Create(endpoint, flit::Replicas::FromDns("localhost:31850"));
  auto value = set->CallBlocking(kGet, set->Copy("key"), {.hash_key = "key"});
  EXPECT_TRUE(listener.ok() && reply.ok() && value.ok());
}

void Poll() {
  const flit::Server server = flit::Server::Start({.listen = "127.0.0.1:31850"}, SetUp).value();
  absl::StatusOr<flit::Endpoint> endpoint = flit::Endpoint::Create();
  flit::Session session = endpoint->Connect("127.0.0.1:31850");
  bool done = false;
  session.Call(kGet, session.Copy("key"), [&](absl::StatusOr<flit::MsgBuf> reply) { done = true; });
  while (!done) endpoint->RunOnce();
  EXPECT_EQ(endpoint->stats().calls_succeeded, 1u);
}

void AwaitAndExpose() {
  const flit::Server server = flit::Server::Start({}, SetUp).value();
  flit::Endpoint endpoint = flit::Endpoint::Create().value();
  flit::Session a = endpoint.Connect(server.address()), b = endpoint.Connect(server.address());
  absl::Status status = endpoint.RunUntilDone(Copy(a, b));
  EXPECT_EQ(status, absl::OkStatus());

  std::string page(4096, 'p'), echoed;
  const iovec pages[] = {{page.data(), page.size()}};
  flit::Session& session = a;
  flit::MsgBuf command;
  const auto done = [&](const absl::StatusOr<flit::MsgBuf>& reply) {
    echoed = reply.value().text();
  };
  // The caller. `pages` is a range of iovec.
  session.Call(kWrite, std::move(command), {.bulk = {flit::Bulk(pages, flit::BulkAccess::kRead)}},
               done);
  while (echoed.empty()) endpoint.RunOnce();
  EXPECT_EQ(echoed, page);
}

void Persist() {
  flit::pm::Service service =
      flit::pm::Service::Open(
          {.regions = {{.name = "data", .path = "data.pm", .size = 8192, .create = true}},
           .emulated = true})
          .value();
  flit::Endpoint endpoint = flit::Endpoint::Create({.listen = "127.0.0.1:31860"}).value();
  service.Serve(endpoint);
  const char record[256] = "record";
  absl::StatusOr<flit::pm::Region> region =
      flit::pm::Region::Open(endpoint, "127.0.0.1:31860", "data", {.mirror = true});
  std::memcpy(&region->image()[4096], record, 256);
  region->Flush({4096, 256}).IgnoreError();  // An error comes back from the drain too.
  absl::Status durable = region->Drain();
  EXPECT_EQ(durable, absl::OkStatus());
}

absl::Status CallWithKeys() {
  absl::StatusOr<flit::Keyring> keys = flit::Keyring::Load("cluster.key");
  if (!keys.ok()) return keys.status();
  auto server =
      flit::Server::Start({.listen = "10.0.0.1:31850", .endpoint = {.keys = *keys}}, SetUp);
  auto channel = flit::Channel::Create("10.0.0.1:31850", {.keys = *keys});
  return server.ok() ? channel->CallBlocking(kGet, {}).status() : server.status();
}

void Simulate() {
  flit::sim::Network network = *flit::sim::Network::Create({.seed = 7});
  flit::sim::Host a = *network.AddHost("a");
  flit::sim::Host b = *network.AddHost("b");
  flit::Endpoint server = *flit::Endpoint::Create({.transport = a.transport(), .listen = "a:1"});
  flit::Endpoint client = *flit::Endpoint::Create({.transport = b.transport()});
  server.Handle(kGreet, Greet);
  network.Drive(server).IgnoreError();
  network.SetFaults({.loss = 0.2, .duplication = 0.1}).IgnoreError();
  flit::Session session = client.Connect("a:1");
  auto reply = session.CallBlocking(kGreet, client.Copy("world"));  // Runs the network.
  a.Crash();
  EXPECT_EQ(reply.status(), absl::OkStatus());
}

// These need devices, so they are only compiled.
[[maybe_unused]] void UseDevices() {
  {
    absl::Status status = flit::RegisterDpdk({
        .eal_args = {"-a", "0000:3b:00.0"},
        .address = "10.0.0.1/24",
        .gateway = "10.0.0.254",
    });
  }
  {
    absl::Status status = flit::RegisterDpdk({.interface = "eth0"});
  }
  {
    absl::Status status = flit::RegisterVerbs({.device = "mlx5_0"});
  }
  absl::StatusOr<std::shared_ptr<flit::pm::Rdma>> rdma = flit::pm::OpenRdma({.device = "mlx5_0"});
  // Give *rdma as ServiceOptions::rdma on the server, and as OpenOptions::rdma on the client.
  // Two RDMA ports, registered as "port-a" and "port-b". On kernel UDP, leave out the transports.
  auto server = flit::Server::Start(
      {.listen = "10.0.0.1:31850",
       .endpoint = {.transport = "port-a",
                    .rails = {{.transport = "port-b", .address = "10.0.1.1:31850"}}}},
      SetUp);
  auto client = flit::Endpoint::Create({.transport = "port-a", .rails = {{.transport = "port-b"}}});
  flit::Session session = client->Connect("10.0.0.1:31850,10.0.1.1:31850");
}

TEST(Manual, SnippetsRun) {
  if (!flit::testing::EnterNamespace())
    GTEST_SKIP() << "this system does not allow network namespaces";
  ASSERT_TRUE(flit::testing::Shell("ip link set lo up; ip address add 10.0.0.1/32 dev lo"));
  std::filesystem::current_path(::testing::TempDir());
  ServeAndCall();
  SayHello();
  CallReplicas();
  Poll();
  AwaitAndExpose();
  Persist();
  ASSERT_EQ(flit::GenerateKeyFile("cluster.key", "cluster"), absl::OkStatus());
  EXPECT_EQ(CallWithKeys(), absl::OkStatus());
  Simulate();
}

}  // namespace
