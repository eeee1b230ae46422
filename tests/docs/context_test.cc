// The snippets of the manual's pages about streams and contexts, as they stand there.

#include <gtest/gtest.h>

#include <atomic>

#include "flit/rpc/channel.h"
#include "flit/rpc/context/tracing.h"
#include "flit/rpc/server.h"

namespace context_snippets {

using namespace std::chrono_literals;

constexpr flit::MethodId kGet = 1, kEcho = 2, kForward = 3;

void Get(flit::Request request) {
  const std::optional<std::string_view> tenant = request.metadata().Get("tenant");
  request.AddReplyMetadata("served-for", tenant.value_or("nobody"));
  std::move(request).Reply();
}

flit::Task<> Forward(flit::Session& next, flit::Request request) {
  absl::StatusOr<flit::MsgBuf> reply = co_await next.CallAsync(kGet, {}, {.parent = request});
  reply.ok() ? std::move(request).Reply(*std::move(reply))
             : std::move(request).Fail(reply.status());
}

void Serve(flit::Endpoint& endpoint, int /*shard*/) {
  endpoint.Handle(kGet, Get);
  endpoint.Handle(kForward,
                  [next = endpoint.Connect(endpoint.address())](flit::Request request) mutable {
                    return Forward(next, std::move(request));
                  });
  endpoint.HandleStream(kEcho, [](flit::ServerStream stream) -> flit::Task<> {
    while (std::optional<flit::SharedBuf> message = co_await stream.ReadAsync())
      co_await stream.WriteAsync(*message);
    stream.Finish();
  });
}

TEST(Manual, EchoesARawStreamAndSendsMetadata) {
  const flit::Server server = flit::Server::Start({}, Serve).value();
  const flit::Channel channel = flit::Channel::Create(server.address()).value();
  std::string echoed;
  flit::ClientStream stream = channel.OpenStream(kEcho, {.timeout = 5min});
  stream.WriteBlocking("hello");
  stream.CloseWrites();
  while (std::optional<flit::SharedBuf> message = stream.ReadBlocking()) echoed += message->text();
  absl::Status status = stream.EndBlocking();
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(echoed, "hello");

  flit::Metadata answer;
  absl::StatusOr<flit::MsgBuf> reply =
      channel.CallBlocking(kGet, {}, {.metadata = {{"tenant", "blue"}}, .reply_metadata = &answer});
  EXPECT_EQ(reply.status(), absl::OkStatus());
  EXPECT_EQ(answer.Get("served-for"), "blue");
}

std::atomic<int> exported = 0;
void Export(const flit::Span&) { ++exported; }

TEST(Manual, TracesANestedCall) {
  const flit::Interceptor tracing = flit::Tracing({.on_span = Export, .sample_ratio = 0.01});
  flit::EndpointOptions options = {.interceptors = {.client = {tracing}, .server = {tracing}}};
  const flit::Server server = flit::Server::Start({.endpoint = options}, Serve).value();
  const flit::Channel channel = flit::Channel::Create(server.address(), options).value();
  const flit::TraceParent own = {.trace_id = {1}, .span_id = {2}, .sampled = true};
  EXPECT_TRUE(
      channel.CallBlocking(kForward, {}, {.metadata = {{"traceparent", own.ToString()}}}).ok());
  EXPECT_EQ(exported, 4);
}

}  // namespace context_snippets
