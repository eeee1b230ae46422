// Many calls at once, whose replies together are larger than the client's receive budget.
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr size_t kCalls = 1000;
constexpr size_t kReplyBytes = 1000;

class ReplyGrant : public SimPair {
 protected:
  int64_t PullsToFinish(const std::vector<Outcome>& calls) {
    captured_.clear();
    Capture();
    EXPECT_TRUE(network_.RunUntil([&] { return AllDone(calls); }, 1s));
    for (const Outcome& call : calls) EXPECT_EQ(call.reply().size(), kReplyBytes);
    return std::ranges::count_if(captured_, [](const Captured& datagram) {
      return Carries({datagram.from, datagram.to, datagram.bytes}, wire::FrameType::kPull);
    });
  }

  std::vector<Outcome> FetchMany() {
    std::vector<Outcome> calls(kCalls);
    for (Outcome& call : calls) call = Fetch(session_, kReplyBytes);
    return calls;
  }
};

TEST_F(ReplyGrant, IsNotLoweredByCallsThatWaitForTheWindow) {
  Boot({}, {.limits = {.window = 100}});
  EXPECT_EQ(PullsToFinish(FetchMany()), 0);
}

TEST_F(ReplyGrant, CallsWaitSoThatRepliesOfAKnownSizeComeWhole) {
  EXPECT_GT(PullsToFinish(FetchMany()), 0);
  EXPECT_EQ(PullsToFinish(FetchMany()), 0);
}

TEST_F(ReplyGrant, CallsThatLeaveTogetherDivideTheBudgetWhateverTheirSizes) {
  constexpr uint32_t kBudget = 256 << 10;
  Boot({}, {.congestion = {.receive_budget_bytes = kBudget}});
  uint64_t granted = 0;
  network_.SetFilter([&](const sim::Datagram& datagram) {
    for (const wire::Packet packet = *Parse(datagram); const wire::Frame frame : packet) {
      if (frame.type == wire::FrameType::kCall)
        granted += packet.header<wire::ClientHeader>().reply_grant;
    }
    return false;
  });
  session_.Call(kHold, client_->Allocate(1100), {});
  for (int i = 0; i < 400; ++i) session_.Call(kHold, {}, {});
  network_.RunFor(10us);
  EXPECT_GT(granted, kBudget / 2);
  EXPECT_LE(granted, kBudget);
  network_.SetFilter(nullptr);
}

TEST_F(ReplyGrant, NoCallWaitsForAHandler) {
  PullsToFinish(FetchMany());
  std::vector<Outcome> calls(kCalls);
  for (Outcome& call : calls) call = Start(session_, kHold, {});
  SIM_AWAIT(held_.size() == kCalls);
  for (Request& request : std::exchange(held_, {})) {
    std::move(request).Reply(Pattern(*server_, kReplyBytes, 0));
  }
  EXPECT_GT(PullsToFinish(calls), 0);
}

}  // namespace
}  // namespace flit::testing
