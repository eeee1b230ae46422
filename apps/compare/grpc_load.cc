// Both ends of flit-bench's calls, made with gRPC instead: unary, asynchronous and on one thread;
// or as one stream.
// Messages are raw bytes, so that neither end pays for Protobuf.

#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/async_unary_call.h>
#include <unistd.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "flit/apps/cli/command_line.h"
#include "flit/apps/cli/report.h"
#include "flit/apps/compare/grpc_calls.h"
#include "flit/apps/compare/grpc_streams.h"
#include "flit/apps/gateway/tune_for_grpc.h"
#include "flit/apps/harness/listening.h"
#include "flit/rpc/protobuf/method_id.h"
#include "flit/rpc/server.h"

namespace flit::apps {
namespace {

constexpr char kMethod[] = "/flit.Compare/Call";
constexpr uint64_t kLargestPayload = 1 << 30;
constexpr uint64_t kMostInFlight = 1024;
constexpr int kLargestHttp2Frame = (1 << 24) - 1;
constexpr int kLargeBuffer = 16 << 20;

struct Flags {
  GrpcLoad load;
  uint64_t request = 32;
  uint64_t reply = 32;
  std::string unix_socket;
  bool large_buffers = false;
  bool stream = false;
  bool coalesce = false;
};

// Copies of the result share its bytes.
grpc::ByteBuffer Payload(uint64_t size) {
  const grpc::Slice bytes(std::string(size, 'p'));
  return {&bytes, 1};
}

template <typename Set>
void Tune(const Flags& flags, Set set) {
  set(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1);
  if (!flags.large_buffers) return;
  set(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kLargestHttp2Frame);
  set(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kLargeBuffer);
  set(GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, kLargeBuffer);
  set(GRPC_ARG_HTTP2_BDP_PROBE, 0);
}

// The service that gRPC's generator would write for a "raw" method.
class Service : public grpc::Service {
 public:
  Service() {
    using grpc::internal::RpcServiceMethod;
    AddMethod(new RpcServiceMethod(kMethod, RpcServiceMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(0);
  }

  using grpc::Service::RequestAsyncUnary;
};

// Takes one call after another.
class Responder {
 public:
  Responder(Service& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    AwaitCall();
  }

  void OnEvent(bool ok, const grpc::ByteBuffer& reply) {
    if (answering_ || !ok || !writer_) return AwaitCall();
    answering_ = true;
    writer_->Finish(reply, grpc::Status::OK, this);
  }

 private:
  void AwaitCall() {
    answering_ = false;
    writer_.reset();
    grpc::ServerContext* const context = &context_.emplace();
    service_.RequestAsyncUnary(0, context, &request_, &writer_.emplace(context), &queue_, &queue_,
                               this);
  }

  Service& service_;
  grpc::ServerCompletionQueue& queue_;
  std::optional<grpc::ServerContext> context_;
  std::optional<grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>> writer_;
  grpc::ByteBuffer request_;
  bool answering_ = false;
};

absl::Status Serve(const Flags& flags) {
  Service service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(flags.unix_socket.empty() ? "127.0.0.1:0" : "unix:" + flags.unix_socket,
                           grpc::InsecureServerCredentials(), &port);
  GrpcStreamService streams(Payload(flags.reply), flags.coalesce);
  builder.RegisterService(flags.stream ? static_cast<grpc::Service*>(&streams) : &service);
  // A fast stream makes the client ping often to size its window, for which it would be cut off.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1);
  Tune(flags, [&](const char* name, int value) { builder.AddChannelArgument(name, value); });
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("cannot listen on loopback");

  // Twice the window, so that a call never waits for the answer before it to be sent.
  std::deque<Responder> responders;
  while (!flags.stream && responders.size() < 2 * flags.load.window)
    responders.emplace_back(service, *queue);
  const grpc::ByteBuffer reply = Payload(flags.reply);
  AnnounceListening("127.0.0.1:" + std::to_string(port));
  while (true) {
    bool ok = false;
    void* const tag = NextEvent(*queue, flags.load.spin, std::chrono::hours(1), ok);
    if (tag != nullptr) static_cast<Responder*>(tag)->OnEvent(ok, reply);
  }
}

// The same method as a Flit server, to stand behind flit-gateway.
absl::Status ServeOnFlit(const Flags& flags) {
  const ServerOptions options = {.endpoint = {.spin = flags.load.spin ? kForever : Duration()}};
  const absl::StatusOr<Server> server = Server::Start(options, [&](Endpoint& endpoint, int) {
    endpoint.Handle(MethodIdOf("flit.Compare.Call"),
                    [reply = endpoint.Allocate(flags.reply).Share()](Request request) {
                      std::move(request).Reply(reply);
                    });
  });
  if (!server.ok()) return server.status();
  AnnounceListening(server->address());
  while (true) pause();
}

absl::Status Call(Flags flags) {
  GrpcLoad& load = flags.load;
  if (!flags.unix_socket.empty()) load.address = "unix:" + flags.unix_socket;
  load.method = kMethod;
  load.make_request = [request = Payload(flags.request)] { return request; };
  load.is_right_reply = [&](const grpc::ByteBuffer& reply) {
    return reply.Length() == flags.reply;
  };
  Tune(flags, [&](const char* name, int value) { load.arguments.SetInt(name, value); });
  const double gigabits = static_cast<double>(std::max(flags.request, flags.reply)) * 8e-9;
  Report report;
  if (flags.stream) {
    const absl::StatusOr<double> rate = RunGrpcStream(load, Payload(flags.request), flags.coalesce);
    if (!rate.ok()) return rate.status();
    report.Set("messages_per_s", *rate);
    report.Set("gbps", *rate * gigabits);
    report.Print(/*json=*/true);
    return absl::OkStatus();
  }
  const absl::StatusOr<Histogram> times = RunGrpcLoad(load);
  if (!times.ok()) return times.status();
  const double calls_per_s =
      static_cast<double>(times->count()) / std::chrono::duration<double>(load.duration).count();
  report.Set("p50_us", std::chrono::duration<double, std::micro>(times->Percentile(0.5)).count());
  report.Set("calls_per_s", calls_per_s);
  report.Set("gbps", calls_per_s * gigabits);
  report.Print(/*json=*/true);
  return absl::OkStatus();
}

void AddSharedFlags(Command& command, Flags& flags) {
  command.Size("--reply", flags.reply, kLargestPayload, "Bytes in each reply");
  command.Count("--window", flags.load.window, 1, kMostInFlight, "Calls in flight");
  command.Text("--unix-socket", "PATH", flags.unix_socket, "Use this in place of TCP");
  command.Flag("--spin", flags.load.spin, "Poll without sleeping");
  command.Flag("--stream", flags.stream,
               "Stream the requests or the replies, whichever is not 0 bytes");
  command.Flag("--coalesce", flags.coalesce, "Let a stream's messages wait for each other");
  command.Flag("--large-buffers", flags.large_buffers, "Fix HTTP/2's frames and windows at 16 MiB");
}

int Main(int argc, char** argv) {
  TuneProcessForGrpc();
  Flags flags;
  Program program("grpc-load", "Measures gRPC, for tools/compare.");
  Command server =
      program.Add("server", "Answers on loopback until it is killed", [&] { return Serve(flags); });
  AddSharedFlags(server, flags);
  Command flit_server = program.Add("flit-server", "The same over Flit, for flit-gateway",
                                    [&] { return ServeOnFlit(flags); });
  AddSharedFlags(flit_server, flags);
  Command call = program.Add("call", "Keeps calls in flight", [&] { return Call(flags); });
  call.Address("--connect", flags.load.address, "The server");
  call.Require("--connect");
  call.Size("--request", flags.request, kLargestPayload, "Bytes in each request");
  call.Count("--connections", flags.load.connections, 1, kMostInFlight, "How many share the calls");
  call.Time("--warm-up", flags.load.warm_up, {}, "Not measured");
  call.Time("--duration", flags.load.duration, std::chrono::milliseconds(1), "Measured");
  AddSharedFlags(call, flags);
  return program.Main(argc, argv);
}

}  // namespace
}  // namespace flit::apps

int main(int argc, char** argv) { return flit::apps::Main(argc, argv); }
