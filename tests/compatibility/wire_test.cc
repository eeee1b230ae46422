// Conversations with peers of version 0.1, written out from docs/protocol.md. Add to them, but do
// not change what the old peer sends or needs.

#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "flit/tests/compatibility/hex_peer.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;

constexpr MethodId kMethod = 0x04030201;

class OldClient : public HexPeer {
 protected:
  void SetUp() override {
    Open({});
    const std::string hello = "f7 01 01 00 07000000 1122334455667788";
    const std::string parameters =
        "0c 00 2800 0000000000000000 0000000000000000 00000000"
        "10000000 00001000 b0040000 0000000000000000";
    const std::string cookie = Ask(hello + "0000000000000000" + parameters);
    ASSERT_THAT(cookie, StartsAs("f7 01 10 .. 07000000 1122334455667788"));
    const std::string welcome = Ask(hello + Field(cookie, 16, 8) + parameters);
    ASSERT_THAT(welcome, StartsAs("f7 01 11 .. 07000000 1122334455667788 ................"
                                  "0c .. .... 0000000000000000 ................ ........"
                                  "10000000 00001000 b0040000 0087930300000000"));
    token_ = Field(welcome, 36, 8);
    session_ = Field(welcome, 44, 4);
  }

  // With a reply grant of 4 bytes. Gives the frames of the answers.
  Packets Say(const std::string& frames) {
    const std::string number = absl::StrFormat("%02x", ++packets_);
    Packets answers;
    for (const std::string& packet : Send("f7 01 02 00" + session_ + token_ + number +
                                          "00000000000000 07000000 b004 0400" + frames)) {
      EXPECT_THAT(packet, StartsAs("f7 01 13 .. 07000000" + token_ +
                                   "................ ................" + number + "000000"));
      for (const std::string& frame : FramesOf(packet, 40)) answers.push_back(frame);
    }
    return answers;
  }

  std::string token_;
  std::string session_;
  int packets_ = 0;
};

TEST_F(OldClient, SmallCallRunsOnceAndItsReplyIsRepeated) {
  endpoint_->Handle(kMethod, [this](Request request) {
    EXPECT_NEAR((request.deadline() - endpoint_->Now()) / 1us, 1024, 20);
    Echo(std::move(request));
  });
  const std::string call = "01 00 1200 0500 2a0000000000 01020304 e8030000 6869";
  const auto reply = ElementsAre(Unspaced("07 00 0a00 0500 2a0000000000 6869"));
  EXPECT_THAT(Say(call), reply);
  EXPECT_THAT(Say("04 00 0800 0500 2a0000000000"), reply);
  Say(call);
  EXPECT_EQ(endpoint_->stats().handler_runs, 1u);
  Say("06 00 0800 2b00000000000000");
  EXPECT_EQ(endpoint_->stats().retained_bytes, 0u);
}

TEST_F(OldClient, FailuresSayWhetherTheHandlerRan) {
  const std::string method_and_no_timeout = "01020304 ffffffff";
  EXPECT_THAT(Say("01 00 1000 0000 010000000000" + method_and_no_timeout),
              ElementsAre(StartsAs("09 01 .... 0000 010000000000 0c000000")));
  endpoint_->Handle(kMethod,
                    [](Request request) { std::move(request).Fail(absl::NotFoundError("no")); });
  EXPECT_THAT(Say("01 00 1000 0000 020000000000" + method_and_no_timeout),
              ElementsAre(Unspaced("09 00 1200 0000 020000000000 05000000 00000000 6e6f")));
}

TEST_F(OldClient, GetsAnswersWithoutTheirMetadataAndPayloads) {
  endpoint_->Handle(kMethod, [](Request request) {
    request.AddReplyMetadata("k", "v");
    absl::Status rich = absl::NotFoundError("no");
    rich.SetPayload("type", absl::Cord("detail"));
    request.body().empty() ? std::move(request).Fail(rich) : Echo(std::move(request));
  });
  EXPECT_THAT(Say("01 00 1200 0000 010000000000 01020304 ffffffff 6869"),
              ElementsAre(Unspaced("07 00 0a00 0000 010000000000 6869")));
  EXPECT_THAT(Say("01 00 1000 0000 020000000000 01020304 ffffffff"),
              ElementsAre(Unspaced("09 00 1200 0000 020000000000 05000000 00000000 6e6f")));
}

TEST_F(OldClient, LargeMessagesGoInPieces) {
  endpoint_->Handle(kMethod, Echo);
  const std::string call = "0000 010000000000";
  Say("02 00 1b00" + call + "01020304 ffffffff 06000000 03000000 646566");
  EXPECT_THAT(Say("02 00 1b00" + call + "01020304 ffffffff 06000000 00000000 616263"),
              Contains(Unspaced("08 00 1400" + call + "06000000 00000000 61626364")));
  EXPECT_THAT(Say("03 00 1000" + call + "04000000 02000000"),
              ElementsAre(Unspaced("08 00 1200" + call + "06000000 04000000 6566")));
  Say("05 00 0800" + call);
  EXPECT_EQ(endpoint_->stats().retained_bytes, 0u);
}

TEST_F(OldClient, ARequestPastTheEagerBytesGetsAPermit) {
  endpoint_->Handle(kMethod, Echo);
  EXPECT_THAT(Say("02 00 1900 0000 010000000000 01020304 ffffffff 01000100 00000000 61"),
              ElementsAre(Unspaced("0a 00 0800 0000 010000000000")));
}

TEST_F(OldClient, BulkHandleIsPulledAndPushed) {
  endpoint_->Handle(kMethod, [](Request request) -> Task<> {
    const BulkHandle bulk = request.bulk();
    absl::StatusOr<MsgBuf> bytes = co_await bulk.PullAsync(1, request.Allocate(2));
    const absl::Status pushed = co_await bulk.PushAsync(5, std::move(bytes).value());
    EXPECT_EQ(pushed, absl::OkStatus());
    std::move(request).Reply();
  });
  const std::string call = "0000 010000000000";
  EXPECT_THAT(Say("01 01 2000" + call + "01020304 ffffffff 0800000000000000 03000000 00000000"),
              ElementsAre(Unspaced("0f 00 2000" + call +
                                   "0100000000000000 02000000 02000000 00000000 02000000")));
  EXPECT_THAT(Say("10 00 1200" + call + "02000000 00000000 6869"),
              ElementsAre(Unspaced("0f 01 2000" + call +
                                   "0500000000000000 03000000 02000000 00000000 03000000")));
  const std::string whole_part = call + "03000000 00000000 02000000 00000000";
  EXPECT_THAT(Say("11 00 1800" + whole_part),
              ElementsAre(Unspaced("10 00 1200" + call + "03000000 00000000 6869")));
  EXPECT_THAT(Say("12 01 1800" + whole_part), ElementsAre(Unspaced("07 00 0800" + call)));
}

TEST_F(OldClient, PathProbeIsEchoedAndUnknownFramesAreSkipped) {
  EXPECT_THAT(Say("c8 00 0100 ff  0b 00 0002" + std::string(1024, '0')),
              ElementsAre(StartsAs("0b")));
}

TEST_F(OldClient, ClosedSessionIsReset) {
  Send("f7 01 03 00" + session_ + token_ + "0100000000000000");
  EXPECT_THAT(Ask("f7 01 02 00" + session_ + token_ + "0200000000000000 07000000 b004 0400"),
              StartsAs("f7 01 14 00 07000000" + token_));
}

// It cannot answer a challenge, so it is told to shake hands again.
TEST_F(OldClient, AtANewAddressGetsOnlyAReset) {
  endpoint_->Handle(kMethod, Echo);
  const std::string call = "01 00 1000 0000 010000000000 01020304 ffffffff";
  const std::string packet =
      FromHex("f7 01 02 00" + session_ + token_ + "0100000000000000 07000000 b004 0400" + call);
  ASSERT_EQ(network_.Inject({"old:2", "today:1", AsBytes(packet)}), absl::OkStatus());
  EXPECT_THAT(Listen(),
              ElementsAre(StartsAs("f7 01 14 00 07000000" + token_ + "..............00$")));
  EXPECT_EQ(endpoint_->stats().handler_runs, 0u);
  EXPECT_THAT(Say(call), ElementsAre(StartsAs("07")));
}

class OldServer : public HexPeer {
 protected:
  void SetUp() override {
    Open({});
    session_ = endpoint_->Connect("old:1");
    const std::string hello = Listen().at(0);
    ASSERT_THAT(hello, StartsAs("f7 01 01 .. ........ ................ 0000000000000000 0c"));
    client_ = Field(hello, 4, 4);
    const std::string nonce = Field(hello, 8, 8);
    ASSERT_THAT(Ask("f7 01 10 00" + client_ + nonce + "c0c1c2c3c4c5c6c7"),
                StartsAs("f7 01 01 .." + client_ + nonce + "c0c1c2c3c4c5c6c7 0c"));
    Send("f7 01 11 00" + client_ + nonce +
         "0000000000000000 0c 00 2800 0000000000000000 a0a1a2a3a4a5a6a7 09000000"
         "10000000 00001000 b0040000 0087930300000000");
    ASSERT_EQ(session_.state(), SessionState::kConnected);
  }

  Packets FramesIn(const Packets& packets) {
    Packets frames;
    for (const std::string& packet : packets) {
      EXPECT_THAT(packet, StartsAs("f7 01 02 .. 09000000 a0a1a2a3a4a5a6a7 ................" +
                                   client_ + "b004"));
      heard_ = Field(packet, 16, 4);
      for (const std::string& frame : FramesOf(packet, 32)) frames.push_back(frame);
    }
    return frames;
  }

  // Starts a call, and gives its slot and number.
  std::string Call() {
    outcome_ = Start(session_, kMethod, endpoint_->Copy("hi"), {.timeout = 1024us});
    const Packets frames = FramesIn(Listen());
    EXPECT_THAT(frames, Contains(StartsAs("01 00 1200 ................ 01020304 e8030000 6869")));
    return Field(frames.at(frames.size() - 1), 4, 8);
  }

  Packets Say(const std::string& frames) {
    return FramesIn(Send("f7 01 13 00" + client_ + "a0a1a2a3a4a5a6a7" +
                         absl::StrFormat("%02x", ++packets_) + "00000000000000 ffffffffffffffff" +
                         heard_ + "0000 0000" + frames));
  }

  Session session_;
  Outcome outcome_;
  std::string client_;
  std::string heard_;
  int packets_ = 0;
};

TEST_F(OldServer, Replies) {
  Say("07 00 0a00" + Call() + "6f6b");
  EXPECT_EQ(outcome_.text(), "ok");
}

TEST_F(OldServer, IsSentNeitherMetadataNorStreams) {
  const Outcome call = Start(session_, kMethod, {}, {.metadata = {{"tenant", "blue"}}});
  const ClientStream stream = session_.OpenStream(kMethod);
  EXPECT_THAT(FramesIn(Listen()), ElementsAre());
  EXPECT_THAT(call.status(),
              DidNotRun(absl::StatusCode::kUnimplemented, "0.1, which has no metadata"));
  EXPECT_THAT(stream.status(),
              DidNotRun(absl::StatusCode::kUnimplemented, "0.1, which has no streams"));
}

TEST_F(OldServer, GetsATracedCallWithoutItsTrace) {
  Start(session_, kMethod, endpoint_->Copy("hi"),
        {.timeout = 1024us, .metadata = {{"traceparent", "x"}}});
  EXPECT_THAT(FramesIn(Listen()),
              ElementsAre(StartsAs("01 00 1200 ................ 01020304 e8030000 6869")));
}

TEST_F(OldServer, Refuses) {
  Say("09 01 1200" + Call() + "08000000 00000000 6e6f");
  EXPECT_THAT(outcome_.status(), DidNotRun(absl::StatusCode::kResourceExhausted, "no"));
}

TEST_F(OldServer, HasItsLargeReplyPulled) {
  const std::string call = Call();
  EXPECT_THAT(Say("08 00 1200" + call + "05000000 00000000 6162"),
              Contains(Unspaced("03 00 1000" + call + "02000000 03000000")));
  EXPECT_THAT(Say("08 00 1300" + call + "05000000 02000000 636465"),
              Contains(Unspaced("05 00 0800" + call)));
  EXPECT_EQ(outcome_.text(), "abcde");
}

TEST_F(OldServer, ResetsItsSession) {
  Call();
  Send("f7 01 14 00" + client_ + "a0a1a2a3a4a5a6a7 0000000000000000");
  EXPECT_THAT(outcome_.status(), MayHaveRunWith(absl::StatusCode::kUnavailable, ""));
}

}  // namespace
}  // namespace flit::testing
