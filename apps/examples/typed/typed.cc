// A Protobuf service, and its client in each of the three forms.

#include <iostream>

#include "apps/examples/listen.h"
#include "apps/examples/or_exit.h"
#include "apps/examples/typed/greeter.flit.h"
#include "flit/rpc/server.h"

namespace {

using hello::Greeter;
using hello::HelloReply;
using hello::HelloRequest;

class FriendlyGreeter final : public Greeter::Service {
  absl::Status SayHelloBlocking(const flit::CallContext&, const HelloRequest& request,
                                HelloReply& reply) override {
    if (request.name().empty()) return absl::InvalidArgumentError("who is there?");
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};

HelloRequest From(const char* name) {
  HelloRequest request;
  request.set_name(name);
  return request;
}

void Print(const absl::StatusOr<HelloReply>& reply) {
  std::cout << (reply.ok() ? reply->text() : reply.status().ToString()) << std::endl;
}

flit::Task<> Greet(Greeter::Client<flit::Session> client) {
  Print(co_await client.SayHelloAsync(From("coroutine"), {.timeout = std::chrono::minutes(1)}));
}

}  // namespace

int main(int argc, char** argv) {
  FriendlyGreeter greeter;  // Outlives the server.
  const flit::Server server = OrExit(flit::Server::Start(
      {.listen = ListenAddress(argc, argv)},
      [&](flit::Endpoint& endpoint, int) { return greeter.Register(endpoint); }));
  if (argc > 1) ServeUntilKilled(server);

  // A channel polls for itself, and any thread may use it.
  const flit::Channel channel = OrExit(flit::Channel::Create(server.address()));
  const Greeter::Client simple(channel);
  Print(simple.SayHelloBlocking(From("channel")));
  Print(simple.SayHelloBlocking(From("")));

  // A session is faster, and its thread polls.
  flit::Endpoint endpoint = OrExit(flit::Endpoint::Create());
  flit::Session session = endpoint.Connect(server.address());
  const Greeter::Client client(session);
  bool done = false;
  client.SayHello(From("callback"), [&](const absl::StatusOr<HelloReply>& reply) {
    Print(reply);
    done = true;
  });
  while (!done) endpoint.RunOnce();

  endpoint.RunUntilDone(Greet(client));
}
