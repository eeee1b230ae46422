// The part of the conformance suite that is about streams and metadata.
#include <vector>

#include "flit/tests/rpc/conformance/conformance.h"
#include "flit/tests/rpc/streams/watched.h"

namespace flit::testing {
namespace {

constexpr MethodId kStreamedEcho = 3;

Task<> WriteSizes(const ClientStream& stream, const std::vector<size_t>& sizes) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    MsgBuf message = stream.Allocate(sizes[i]);
    FillPattern(message, i);
    co_await stream.WriteAsync(std::move(message));
  }
  stream.CloseWrites();
}

TEST_P(Conformance, StreamsMessagesOfEverySizeInOrderUnderLoss) {
  Restart({}, [](EndpointOptions& options) { options.inject_loss = 0.02; });
  server_->HandleStream(kStreamedEcho, [](ServerStream stream) {
    stream.AddReplyMetadata("tenant", stream.metadata().Get("tenant").value_or(""));
    return EchoEach(std::move(stream));
  });
  std::vector<size_t> sizes;
  for (const size_t large : {0, 1200, 8192, 8193, 16'384, 70'000, 1 << 20}) {
    sizes.push_back(large);
    sizes.insert(sizes.end(), 300, 32);
  }
  const Metadata metadata = {{"tenant", "blue"}};
  const ClientStream stream = session_.OpenStream(kStreamedEcho, {.metadata = metadata});
  const Watched echoes(stream);
  const Task<> writer = WriteSizes(stream, sizes);
  AWAIT(echoes.ended());
  EXPECT_EQ(echoes.status(), absl::OkStatus());
  EXPECT_EQ(stream.reply_metadata(), metadata);
  ASSERT_EQ(echoes.messages().size(), sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    ASSERT_TRUE(echoes.messages()[i].size() == sizes[i] && HasPattern(echoes.messages()[i], i))
        << i;
}

TEST_P(Conformance, PushesToAnIdleStreamAndCancelsIt) {
  ServerStream served;
  server_->HandleStream(kStreamedEcho, [&](ServerStream stream) { served = std::move(stream); });
  const ClientStream stream = session_.OpenStream(kStreamedEcho);
  const Watched client(stream);
  // The open and the attach.
  AWAIT(client_->stats().calls_succeeded == 2);
  ASSERT_TRUE(served.TryWrite("news"));
  AWAIT(client.messages().size() == 1);
  stream.Cancel();
  AWAIT(served.ended());
  EXPECT_TRUE(absl::IsCancelled(served.status()));
}

}  // namespace
}  // namespace flit::testing
