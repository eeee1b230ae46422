// Typed streams in each form, and what typed calls have of a context.
#include <memory>
#include <optional>
#include <vector>

#include "flit/rpc/channel.h"
#include "flit/rpc/cluster/replica_channel.h"
#include "flit/rpc/server.h"
#include "tests/rpc/protobuf/loopback.h"
#include "tests/rpc/protobuf/streaming.flit.h"

namespace flit::testing {
namespace {

using news::Feed;
using news::Story;
using StoryWriter = ServerWriter<Story>;
using StoryReader = ServerReader<Story, Story>;
using StoryExchange = ServerReaderWriter<Story, Story>;

// Enough to fill the first window many times.
constexpr int kStories = 20'000;

Story Numbered(int number) {
  Story story;
  story.set_number(number);
  return story;
}

class CoroutineFeed : public Feed::Service {
  Task<absl::Status> FollowAsync(const Story& last, StoryWriter& stream) override {
    for (int number = 1; number <= last.number(); ++number) {
      const Story story = Numbered(number);
      if (!co_await stream.WriteAsync(story)) break;
    }
    co_return absl::OkStatus();
  }
  Task<absl::StatusOr<Story>> PublishAsync(StoryReader& stream) override {
    int sum = 0;
    while (const std::optional<Story> story = co_await stream.ReadAsync()) sum += story->number();
    co_return Numbered(sum);
  }
  Task<absl::Status> DiscussAsync(StoryExchange& stream) override {
    while (const std::optional<Story> story = co_await stream.ReadAsync()) {
      const Story doubled = Numbered(2 * story->number());
      co_await stream.WriteAsync(doubled);
    }
    co_return absl::OutOfRangeError("the end");
  }
};

class BlockingFeed : public Feed::Service {
  absl::Status FollowBlocking(const Story& last, StoryWriter& stream) override {
    for (int number = 1; number <= last.number(); ++number) stream.WriteBlocking(Numbered(number));
    return absl::OkStatus();
  }
  absl::StatusOr<Story> PublishBlocking(StoryReader& stream) override {
    int sum = 0;
    while (const std::optional<Story> story = stream.ReadBlocking()) sum += story->number();
    return Numbered(sum);
  }
  absl::Status DiscussBlocking(StoryExchange& stream) override {
    while (const auto story = stream.ReadBlocking())
      stream.WriteBlocking(Numbered(2 * story->number()));
    return absl::OutOfRangeError("the end");
  }
};

class CallbackFeed : public Feed::Service {
  void Follow(Story&& last, StoryWriter stream) override {
    WriteFrom(std::make_shared<StoryWriter>(std::move(stream)), 1, last.number());
  }
  static void WriteFrom(const std::shared_ptr<StoryWriter>& stream, int next, int last) {
    while (next <= last && stream->TryWrite(Numbered(next))) ++next;
    if (next > last) return stream->Finish();
    stream->OnWritable([=](bool is_open) {
      if (is_open) WriteFrom(stream, next, last);
    });
  }
  void Publish(StoryReader given) override {
    const auto stream = std::make_shared<StoryReader>(std::move(given));
    stream->ReadAll([stream, sum = 0](const std::optional<Story>& story) mutable {
      if (!story) return stream->Reply(Numbered(sum));
      sum += story->number();
    });
  }
  void Discuss(StoryExchange stream) override {
    AnswerNext(std::make_shared<StoryExchange>(std::move(stream)));
  }
  static void AnswerNext(const std::shared_ptr<StoryExchange>& stream) {
    stream->Read([stream](const std::optional<Story>& story) {
      if (!story) return stream->Finish(absl::OutOfRangeError("the end"));
      stream->OnWritable([stream, number = story->number()](bool) {
        if (stream->TryWrite(Numbered(2 * number))) AnswerNext(stream);
      });
    });
  }
};

enum class HandlerForm : uint8_t { kCoroutine, kBlocking, kCallback };

class TypedStreams : public ::testing::TestWithParam<HandlerForm> {
 protected:
  absl::Status Serve(Endpoint& endpoint) {
    if (GetParam() == HandlerForm::kCoroutine) return coroutines_.Register(endpoint);
    if (GetParam() == HandlerForm::kCallback) return callbacks_.Register(endpoint);
    return blocking_.Register(endpoint,
                              {.Follow = kOnWorker, .Publish = kOnWorker, .Discuss = kOnWorker});
  }

  CoroutineFeed coroutines_;
  BlockingFeed blocking_;
  CallbackFeed callbacks_;
  Server server_ = Must(Server::Start({.endpoint = PatientOptions()},
                                      [this](Endpoint& endpoint, int) { return Serve(endpoint); }));
};

template <typename Link>
void UseEachKindBlocking(Link& link) {
  const Feed::Client feed(link);
  const ClientReader<Story> follow = feed.Follow(Numbered(kStories));
  int count = 0;
  while (const std::optional<Story> story = follow.ReadBlocking())
    ASSERT_EQ(story->number(), ++count);
  EXPECT_EQ(count, kStories);
  EXPECT_EQ(follow.EndBlocking(), absl::OkStatus());

  const ClientWriter<Story, Story> publish = feed.Publish();
  for (int i = 0; i < kStories; ++i) ASSERT_TRUE(publish.WriteBlocking(Numbered(3)));
  EXPECT_EQ(Must(publish.FinishBlocking()).number(), 3 * kStories);

  const ClientReaderWriter<Story, Story> discuss = feed.Discuss();
  for (int number = 0; number < 20; ++number) {
    ASSERT_TRUE(discuss.WriteBlocking(Numbered(number)));
    EXPECT_EQ(discuss.ReadBlocking().value_or(Numbered(-1)).number(), 2 * number);
  }
  discuss.CloseWrites();
  EXPECT_THAT(discuss.EndBlocking(), MayHaveRunWith(absl::StatusCode::kOutOfRange, "the end"));
}

TEST_P(TypedStreams, BlockOverAChannel) {
  const Channel channel = Must(Channel::Create(server_.address(), PatientOptions()));
  UseEachKindBlocking(channel);
}

TEST_P(TypedStreams, BlockOverAReplicaChannel) {
  const ReplicaChannel channel =
      Must(ReplicaChannel::Create({server_.address()}, {}, PatientOptions()));
  UseEachKindBlocking(channel);
}

TEST_P(TypedStreams, BlockOverASession) {
  Endpoint endpoint = Must(Endpoint::Create(PatientOptions()));
  Session session = endpoint.Connect(server_.address());
  UseEachKindBlocking(session);
}

Task<int> FollowAndPublish(Session& session) {
  const Feed::Client feed(session);
  const ClientReader<Story> follow = feed.Follow(Numbered(1000));
  const ClientWriter<Story, Story> publish = feed.Publish();
  while (const std::optional<Story> story = co_await follow.ReadAsync())
    co_await publish.WriteAsync(*story);
  const absl::Status followed = co_await follow.EndAsync();
  const absl::StatusOr<Story> sum = co_await publish.FinishAsync();
  co_return followed.ok() && sum.ok() ? sum->number() : -1;
}

TEST_P(TypedStreams, ServeCoroutinesAndCallbacks) {
  Endpoint endpoint = Must(Endpoint::Create(PatientOptions()));
  Session session = endpoint.Connect(server_.address());
  EXPECT_EQ(endpoint.RunUntilDone(FollowAndPublish(session)), 500'500);

  const ClientWriter<Story, Story> publish = Feed::Client(session).Publish();
  ASSERT_TRUE(publish.TryWrite(Numbered(7)));
  std::optional<absl::StatusOr<Story>> sum;
  publish.Finish([&](absl::StatusOr<Story> outcome) { sum = std::move(outcome); });
  while (!sum) endpoint.RunOnce();
  EXPECT_EQ(Must(*sum).number(), 7);
}

TEST_P(TypedStreams, EndOnARequestThatIsBadOrMissing) {
  const Channel channel = Must(Channel::Create(server_.address(), PatientOptions()));
  for (const char* method : {"news.Feed.Follow", "news.Feed.Publish", "news.Feed.Discuss"}) {
    const ClientStream raw =
        channel.OpenStream(MethodIdOf(method), {.request = channel.Copy("\xFF")});
    EXPECT_THAT(raw.EndBlocking(),
                MayHaveRunWith(absl::StatusCode::kInvalidArgument, "is not a valid news.Story"))
        << method;
    EXPECT_FALSE(raw.ReadBlocking()) << method;
  }
  const ClientStream raw = channel.OpenStream(MethodIdOf("news.Feed.Follow"));
  raw.CloseWrites();
  EXPECT_THAT(raw.EndBlocking(),
              MayHaveRunWith(absl::StatusCode::kInvalidArgument, "takes one request"));

  const Feed::Client feed(channel);
  EXPECT_THAT(feed.Follow(Story()).EndBlocking(),
              DidNotRun(absl::StatusCode::kInvalidArgument, "lacks required fields: number"));
  const ClientWriter<Story, Story> publish = feed.Publish();
  EXPECT_FALSE(publish.WriteBlocking(Story()));
  EXPECT_TRUE(absl::IsInvalidArgument(publish.FinishBlocking().status()));
  EXPECT_TRUE(absl::IsUnimplemented(feed.stream().EndBlocking()));
}

INSTANTIATE_TEST_SUITE_P(Forms, TypedStreams,
                         ::testing::Values(HandlerForm::kCoroutine, HandlerForm::kBlocking,
                                           HandlerForm::kCallback));

TEST(TypedStream, ABadResponseIsAnErrorEvenIfTheServerHasFinished) {
  Loopback loop;
  const auto write_three = [](ServerStream stream) {
    for (const std::string& bytes :
         {Numbered(1).SerializeAsString(), std::string("\xFF"), Numbered(3).SerializeAsString()}) {
      EXPECT_TRUE(stream.TryWrite(bytes));
    }
    stream.Finish();
  };
  loop.endpoint.HandleStream(MethodIdOf("news.Feed.Follow"), write_three);
  loop.endpoint.HandleStream(MethodIdOf("news.Feed.Publish"), write_three);
  const Feed::Client feed(loop.session);
  const ClientReader<Story> follow = feed.Follow(Numbered(3));
  std::vector<int> seen;
  follow.ReadAll(
      [&](const std::optional<Story>& story) { seen.push_back(story ? story->number() : 0); });
  EXPECT_THAT(follow.EndBlocking(),
              MayHaveRunWith(absl::StatusCode::kInternal, "not a valid news.Story"));
  EXPECT_EQ(seen, std::vector({1, 0}));
  EXPECT_THAT(
      feed.Publish().FinishBlocking().status(),
      MayHaveRunWith(absl::StatusCode::kInternal, "takes one response, but the stream had 3"));
}

TEST(TypedStream, SaysThatABlockingFormNeedsAWorker) {
  BlockingFeed service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  EXPECT_THAT(Feed::Client(loop.session).Discuss().EndBlocking(),
              MayHaveRunWith(absl::StatusCode::kUnimplemented, "kOnWorker"));
}

// Copies its caller's first bulk into the second.
class ContextFeed : public Feed::Service {
  Task<absl::StatusOr<Story>> LatestAsync(const CallContext& context, const Story&) override {
    context.AddReplyMetadata("tenant", context.metadata().Get("tenant").value_or("none"));
    absl::StatusOr<MsgBuf> pulled =
        co_await context.bulk(0).PullAsync(0, context.Allocate(context.bulk(0).size()));
    if (!pulled.ok()) co_return pulled.status();
    const absl::Status pushed = co_await context.bulk(1).PushAsync(0, *std::move(pulled));
    if (!pushed.ok()) co_return pushed;
    co_return Numbered(static_cast<int>(context.bulk_count()));
  }
};

TEST(TypedCall, CarriesMetadataAndBulksAndHasItsNameInInterceptors) {
  std::vector<std::string> names;
  const Interceptor note = [&](CallInfo& call) {
    names.emplace_back(call.method_name);
    return absl::OkStatus();
  };
  EndpointOptions options = Loopback::Options();
  options.interceptors = {.client = {note}, .server = {note}};
  ContextFeed service;
  Loopback loop = {Must(Endpoint::Create(options))};
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());

  std::vector<std::byte> from(300'000), to(from.size());
  FillPattern(from, 5);
  const Bulk bulks[] = {Bulk::Readable(from), Bulk::Writable(to)};
  const Metadata metadata = {{"Tenant", "blue"}};
  Metadata answer;
  const Feed::Client feed(loop.session);
  EXPECT_EQ(
      Must(feed.LatestBlocking(Numbered(0),
                               {.metadata = &metadata, .bulk = bulks, .reply_metadata = &answer}))
          .number(),
      2);
  EXPECT_EQ(to, from);
  EXPECT_EQ(answer, metadata);
  feed.Discuss().EndBlocking().IgnoreError();
  EXPECT_THAT(names, ::testing::ElementsAre("news.Feed.Latest", "news.Feed.Latest",
                                            "news.Feed.Discuss", "news.Feed.Discuss"));
}

}  // namespace
}  // namespace flit::testing
