// The life of a gateway that serves gRPC clients.

#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/gateway/lane.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::gateway {
namespace {

constexpr char kUsualGrpcAddress[] = "127.0.0.1:50051";
// Near this, gRPC shrinks its windows, and at last cancels streams.
constexpr size_t kGrpcBufferBytes = size_t{1} << 30;

absl::StatusOr<Replicas> ReplicasOf(const Flags& flags) {
  std::vector<std::string> servers = flags.servers;
  if (servers.size() != 1 && flags.transport.UsesMemif())
    return UsageError("memif reaches only one server; use UDP, or name a NIC with --dpdk-eal");
  const absl::StatusOr<std::string> first =
      flags.transport.PrepareClient(servers.empty() ? flags.dns_name : servers.front());
  if (!first.ok()) return first.status();
  if (!flags.dns_name.empty()) return Replicas::FromDns(flags.dns_name);
  if (servers.empty()) return Replicas::FromFile(flags.list_file);
  servers.front() = *first;
  return Replicas(std::move(servers));
}

void Configure(grpc::ServerBuilder& builder, const Flags& flags) {
  // A second gateway on this port would otherwise take half of the clients, without an error.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // GrpcCall checks the size, since gRPC's own refusal can look like the end of the stream.
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, kMostGrpcMetadataBytes);
  // These find clients that have died, and let clients ping as their former server allowed.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kGrpcBufferBytes + 2 * flags.max_message));
}

}  // namespace

absl::Status ServeGrpcClients(const Flags& flags) {
  const std::string listen = flags.listen.empty() ? kUsualGrpcAddress : flags.listen;
  const auto credentials = flags.tls.ForServer();
  if (!credentials.ok()) return credentials.status();
  if (absl::Status status = flags.CheckMayListen(listen); !status.ok()) return status;
  const absl::StatusOr<std::shared_ptr<const Schema>> files = flags.LoadFiles();
  if (!files.ok()) return files.status();
  const absl::StatusOr<Replicas> replicas = ReplicasOf(flags);
  if (!replicas.ok()) return replicas.status();

  // Each of these four must outlive the next.
  grpc::AsyncGenericService service;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<Lane>> lanes;
  while (lanes.size() < flags.threads) {
    absl::StatusOr<std::unique_ptr<Lane>> lane = Lane::Create(flags, *replicas, *files);
    if (!lane.ok()) return lane.status();
    lanes.push_back(*std::move(lane));
  }
  grpc::ServerBuilder builder;
  Configure(builder, flags);
  int port = 0;
  builder.AddListeningPort(listen, *credentials, &port);
  builder.RegisterAsyncGenericService(&service);
  while (queues.size() < lanes.size()) queues.push_back(builder.AddCompletionQueue());
  server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("cannot listen on " + listen);
  for (size_t i = 0; i < lanes.size(); ++i) lanes[i]->Start(service, *queues[i]);
  AnnounceListening(absl::StrCat(listen.substr(0, listen.rfind(':')), ":", port));

  WaitForStop();
  for (const std::unique_ptr<Lane>& lane : lanes) lane->BeginShutdown();
  server->Shutdown(std::chrono::system_clock::now() + flags.grace);
  return absl::OkStatus();
}

}  // namespace flit::apps::gateway
