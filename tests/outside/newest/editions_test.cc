// Tests typed calls with .proto files that need a newer Protobuf than 3.21.

#include "tests/outside/newest/edition_2024.flit.h"
#include "tests/outside/newest/editions.flit.h"
#include "tests/rpc/protobuf/loopback.h"

namespace flit::testing {
namespace {

namespace keywords = namespace_::delete_::concept_;
using absl::StatusCode;

TEST(Editions, FeaturesDecideWhatIsRefused) {
  struct : keywords::union_::Service {
    void co_return_(keywords::requires_&& request,
                    Responder<keywords::requires_> responder) override {
      std::move(responder).Reply(request);
    }
  } service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  const keywords::union_::Client client(loop.session);
  keywords::requires_ request;
  EXPECT_THAT(client.co_return_Blocking(request).status(),
              DidNotRun(StatusCode::kInvalidArgument, "lacks required fields"));

  request.set_id(1);
  request.set_unchecked("\xFF");
  request.mutable_group()->set_id(2);
  request.mutable_group()->set_checked("\xFF");
  EXPECT_THAT(client.co_return_Blocking(request).status(),
              MayHaveRunWith(StatusCode::kInvalidArgument, "concept.requires.checked'"));

  request.mutable_group()->set_checked("fine");
  EXPECT_EQ(Must(client.co_return_Blocking(request)).unchecked(), "\xFF");

  request.SetExtension(keywords::added, "\xFF");
  EXPECT_THAT(client.co_return_Blocking(request).status(),
              MayHaveRunWith(StatusCode::kInvalidArgument, "concept.added'"));
}

TEST(Editions, Include2024) {
  struct : later::Notes::Service {
    void Echo(later::Note&& note, Responder<later::Note> responder) override {
      std::move(responder).Reply(note);
    }
  } service;
  Loopback loop;
  ASSERT_EQ(service.Register(loop.endpoint), absl::OkStatus());
  later::Note note;
  note.set_text("hello");
  EXPECT_EQ(Must(later::Notes::Client(loop.session).EchoBlocking(note)).text(), "hello");
}

}  // namespace
}  // namespace flit::testing
