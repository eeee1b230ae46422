// The life of a gateway that serves Flit clients.

#include <arpa/inet.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/gateway/flags.h"
#include "flit/apps/gateway/grpc_reflection.h"
#include "flit/apps/gateway/relay_to_grpc.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/storing_server.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::apps::gateway {
namespace {

constexpr uint16_t kUsualFlitPort = 31850;
constexpr Duration kFollowInterval = std::chrono::milliseconds(100);
constexpr Duration kReflectionInterval = std::chrono::minutes(1);

absl::StatusOr<std::string> GrpcTargetOf(const Flags& flags) {
  if (!flags.dns_name.empty()) return "dns:///" + flags.dns_name;
  if (flags.servers.size() == 1) return "dns:///" + flags.servers.front();
  for (const auto& [family, scheme] : {std::pair(AF_INET, "ipv4:"), std::pair(AF_INET6, "ipv6:")}) {
    const auto is_of_family = [wanted = family](const std::string& server) {
      in6_addr ignored;
      return inet_pton(wanted, internal::ParseHostPort(server)->host.c_str(), &ignored) == 1;
    };
    if (!flags.servers.empty() && std::ranges::all_of(flags.servers, is_of_family))
      return scheme + absl::StrJoin(flags.servers, ",");
  }
  return UsageError("with --to-grpc, --connect takes one name, or IP addresses of one family");
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const Flags& flags) {
  const absl::StatusOr<std::string> target = GrpcTargetOf(flags);
  if (!target.ok()) return target.status();
  const auto credentials = flags.tls.ForClient();
  if (!credentials.ok()) return credentials.status();
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  // It is not the default, since a server that wants a token would never count as serving.
  if (flags.grpc_health)
    arguments.SetServiceConfigJSON(R"({"healthCheckConfig": {"serviceName": ""}})");
  arguments.SetMaxReceiveMessageSize(static_cast<int>(flags.max_message));
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kMostGrpcMetadataBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // By default, gRPC would take up to two minutes to notice that a server is back.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // This is its time limit for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // By default, a server drops a client that pings more often than every five minutes.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 310'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(*target, *credentials, arguments);
}

// Waits for a server to be up. Gives null if the gateway is told to stop first.
absl::StatusOr<std::shared_ptr<const Schema>> AwaitSchema(
    const std::shared_ptr<grpc::Channel>& channel) {
  for (bool has_said = false; !StopRequested(); std::this_thread::sleep_for(kFollowInterval)) {
    absl::StatusOr<Schema> schema = AskGrpcReflection(channel);
    if (schema.ok()) return std::make_shared<const Schema>(*std::move(schema));
    const absl::Status& error = schema.status();
    if (!absl::IsUnavailable(error) && !absl::IsDeadlineExceeded(error)) {
      return absl::Status(error.code(),
                          absl::StrCat("the gRPC server's reflection failed (", error.ToString(),
                                       "); name its services with --proto or --protoset"));
    }
    if (!std::exchange(has_said, true))
      PrintNote(absl::StrCat("waiting for a gRPC server: ", error.message()));
  }
  return nullptr;
}

// Keeps the Flit server's health, and unless they come from files its methods, like those of the
// gRPC servers.
void Follow(const std::shared_ptr<grpc::Channel>& channel, bool has_files, Server& server,
            std::deque<GrpcRelay>& relays) {
  Instant next_reflection = Instant::clock::now() + kReflectionInterval;
  for (; !StopRequested(); std::this_thread::sleep_for(kFollowInterval)) {
    const grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY || state == GRPC_CHANNEL_TRANSIENT_FAILURE)
      server.SetServing(state == GRPC_CHANNEL_READY);
    if (state != GRPC_CHANNEL_READY) next_reflection = {};
    if (has_files || state != GRPC_CHANNEL_READY || Instant::clock::now() < next_reflection)
      continue;
    next_reflection = Instant::clock::now() + kReflectionInterval;
    absl::StatusOr<Schema> learnt = AskGrpcReflection(channel);
    absl::Status status = learnt.status();
    const auto schema = learnt.ok() ? std::make_shared<const Schema>(*std::move(learnt)) : nullptr;
    for (int shard = 0; shard < server.shards() && status.ok(); ++shard)
      status = RunOnShard(server, shard, [&] { return relays[shard].Serve(schema); });
    if (!status.ok()) PrintNote(absl::StrCat("the methods are unchanged: ", status.message()));
  }
}

// The endpoints may go only once gRPC is done with every call.
void Drain(const Server& server, std::deque<GrpcRelay>& relays, std::stop_source& stop,
           Duration grace) {
  const auto await_idle = [&](Instant deadline) {
    for (int shard = 0; shard < server.shards(); ++shard) {
      RunOnShard(server, shard, [&] {
        relays[shard].BeginShutdown();
        return absl::OkStatus();
      }).IgnoreError();
    }
    while (!std::ranges::all_of(relays, &GrpcRelay::is_idle) && Instant::clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  await_idle(Instant::clock::now() + grace);
  stop.request_stop();
  await_idle(kNever);
}

}  // namespace

absl::Status ServeFlitClients(const Flags& flags) {
  const absl::StatusOr<std::string> listen =
      flags.transport.PrepareServer(flags.listen, kUsualFlitPort);
  if (!listen.ok()) return listen.status();
  if (absl::Status status = flags.CheckMayListen(*listen); !status.ok()) return status;
  absl::StatusOr<std::shared_ptr<const Schema>> schema = flags.LoadFiles();
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<std::shared_ptr<grpc::Channel>> channel = OpenChannel(flags);
  if (!channel.ok()) return channel.status();
  if (*schema == nullptr) schema = AwaitSchema(*channel);
  if (!schema.ok() || *schema == nullptr) return schema.status();

  std::stop_source stop;
  std::deque<GrpcRelay> relays;
  ServerOptions options = {.listen = *listen,
                           .threads = static_cast<int>(flags.threads),
                           .endpoint = flags.FlitOptions()};
  options.endpoint.method_stats = true;
  absl::StatusOr<Server> server = Server::Start(options, [&](Endpoint& endpoint, int) {
    return relays.emplace_back(endpoint, *channel, stop.get_token()).Serve(*schema);
  });
  if (!server.ok()) return server.status();
  server->SetServing(
      (*channel)->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(1)));
  AnnounceListening(server->address());
  std::thread follower([&] { Follow(*channel, flags.files.given(), *server, relays); });

  WaitForStop();
  Drain(*server, relays, stop, flags.grace);
  follower.join();
  return absl::OkStatus();
}

}  // namespace flit::apps::gateway
