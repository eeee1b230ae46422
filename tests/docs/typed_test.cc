// The snippets of docs/protobuf.md.

#include <gtest/gtest.h>

#include <iostream>

#include "apps/examples/typed/greeter.flit.h"
#include "flit/rpc/server.h"

namespace {

class FriendlyGreeter : public hello::Greeter::Service {
  absl::Status SayHelloBlocking(const flit::CallContext&, const hello::HelloRequest& request,
                                hello::HelloReply& reply) override {
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};

void Main() {
  FriendlyGreeter greeter;
  flit::Server server = flit::Server::Start({}, [&](flit::Endpoint& endpoint, int) {
                          return greeter.Register(endpoint);
                        }).value();

  flit::Channel channel = flit::Channel::Create(server.address()).value();
  hello::Greeter::Client client(channel);
  hello::HelloRequest request;
  request.set_name("world");
  absl::StatusOr<hello::HelloReply> reply = client.SayHelloBlocking(request);
  std::cout << (reply.ok() ? reply->text() : reply.status().ToString()) << "\n";
}

TEST(TypedManual, SnippetsRun) {
  ::testing::internal::CaptureStdout();
  Main();
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "Hello, world\n");

  FriendlyGreeter greeter;
  flit::Endpoint endpoint = flit::Endpoint::Create({.listen = "127.0.0.1:0"}).value();
  absl::Status status = greeter.Register(endpoint, {.SayHello = flit::kOnWorker});
  EXPECT_EQ(status, absl::OkStatus());
}

}  // namespace
