// Tests an RDMA pipe whose lane and calls are fakes that finish only when told. A missing flush
// shows only here, since a guest's NVDIMM keeps even what was never flushed.
#include <array>
#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/rdma/rdma_pipe.h"
#include "flit/tests/rpc/support.h"

namespace flit::pm::internal {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Outcome;

// What the two fakes share with the test. Moves are noted in capitals.
struct Script {
  void Note(const char* name, Range range) {
    started.push_back(range.length == 0 ? name
                                        : absl::StrCat(name, " ", range.offset, "+", range.length));
  }

  std::vector<std::string> started;
  uint64_t added = 0;
  uint64_t completed = 0;
  absl::Status lane_status;
  bool lane_is_gone = false;
  std::deque<Pipe::Completion> commits;
};

class FakeLane final : public Lane {
 public:
  explicit FakeLane(Script& script) : script_(script) {}
  ~FakeLane() override { script_.lane_is_gone = true; }

  std::byte* Stage(std::span<const std::byte>) override { return &staged_; }
  bool Add(const Move& move) override {
    constexpr std::array kNames = {"WRITE", "READ", "SHOW", "FLUSH", "ATOMIC"};
    script_.Note(kNames.at(static_cast<size_t>(move.kind)),
                 move.kind == Move::Kind::kRead ? Range{} : move.range);
    ++script_.added;
    return true;
  }
  absl::Status Send() override { return absl::OkStatus(); }
  absl::Status Poll() override {
    completed_ = script_.completed;
    return script_.lane_status;
  }
  uint64_t added() const override { return script_.added; }
  uint64_t completed() const override { return completed_; }
  uint64_t staged_bytes() const override { return 0; }
  RegionStats stats() const override { return {}; }

 private:
  Script& script_;
  uint64_t completed_ = 0;
  std::byte staged_ = {};
};

class FakeCalls final : public Pipe {
 public:
  explicit FakeCalls(Script& script) : script_(script) {}

  void Push(const Operation& operation) override {
    constexpr std::array kNames = {"",     "write", "written",  "drain", "atomic",
                                   "read", "sum",   "checksum", "verify"};
    script_.Note(operation.kind == Kind::kDrain ? NameOf(operation.flush_type())
                                                : kNames.at(static_cast<size_t>(operation.kind)),
                 operation.range());
  }
  void Commit(Completion done) override { script_.commits.push_back(std::move(done)); }
  void Close(const absl::Status& why, Function<void()>) override { status_ = why; }
  const absl::Status& status() const override { return status_; }
  uint64_t queued_bytes() const override { return 0; }
  void AddStatsTo(RegionStats&) const override {}

 private:
  Script& script_;
  absl::Status status_;
};

class OrderingTest : public ::testing::Test {
 protected:
  void Open(Path path, Duration timeout = std::chrono::hours(1)) {
    pipe_ = NewRdmaPipe(endpoint_, path, std::make_unique<FakeLane>(script_),
                        std::make_shared<FakeCalls>(script_), timeout);
  }
  void TearDown() override { script_.commits.clear(); }

  void Write(uint64_t offset, size_t length) {
    pipe_->Push(Operation::Write(offset, std::vector<std::byte>(length)));
  }
  void Drain(FlushType type = FlushType::kPersistence) { pipe_->Push(Operation::Drain(type)); }
  void AtomicWrite(uint64_t offset) { pipe_->Push(Operation::On(Kind::kAtomicWrite, {offset, 8})); }
  Outcome Commit() {
    Outcome outcome;
    pipe_->Commit(outcome.Callback());
    return outcome;
  }

  // Each of these returns the work that has started since any of them was last called.
  std::vector<std::string> Started() {
    endpoint_.RunUntilDone(endpoint_.Sleep(Duration::zero()));
    return std::exchange(script_.started, {});
  }
  std::vector<std::string> FinishMoves() {
    script_.completed = script_.added;
    Commit();  // Cuts short any pause in polling.
    return Started();
  }
  std::vector<std::string> Reply(absl::StatusOr<MsgBuf> reply = MsgBuf()) {
    Pipe::Completion done = std::move(script_.commits.at(0));
    script_.commits.pop_front();
    done(std::move(reply));
    return Started();
  }

  Script script_;
  Endpoint endpoint_ = testing::Must(Endpoint::Create());
  std::shared_ptr<Pipe> pipe_;
};

TEST_F(OrderingTest, NativeCommitIsPostedAtOnceWithNoCall) {
  Open(Path::kNative);
  Write(100, 20);
  Write(500, 20);
  Drain();
  AtomicWrite(8);
  Drain();
  const Outcome outcome = Commit();
  EXPECT_THAT(Started(), ElementsAre("WRITE 100+20", "WRITE 500+20", "FLUSH 100+420", "ATOMIC 8+8",
                                     "FLUSH 8+8"));
  EXPECT_FALSE(outcome.done());
  EXPECT_THAT(FinishMoves(), IsEmpty());
  EXPECT_EQ(outcome.status(), absl::OkStatus());
}

TEST_F(OrderingTest, OneSidedDrainWaitsForAReadAndNamesWhatWasWritten) {
  Open(Path::kOneSided);
  Write(100, 20);
  Write(120, 20);
  Write(500, 20);
  Drain();
  AtomicWrite(8);
  Drain();
  const Outcome outcome = Commit();
  EXPECT_THAT(Started(), ElementsAre("WRITE 100+20", "WRITE 120+20", "WRITE 500+20", "READ"));
  EXPECT_THAT(FinishMoves(), ElementsAre("written 100+40", "written 500+20", "persistence",
                                         "atomic 8+8", "persistence"));
  EXPECT_FALSE(outcome.done());
  Reply();
  EXPECT_EQ(outcome.status(), absl::OkStatus());
}

TEST_F(OrderingTest, StrongerDrainsCoverWhatWeakerOnesHad) {
  Open(Path::kNative);
  Write(100, 20);
  Drain(FlushType::kVisibility);
  Drain();
  Drain(FlushType::kDeep);
  EXPECT_THAT(Started(), ElementsAre("WRITE 100+20", "SHOW 100+20", "FLUSH 100+20"));
  EXPECT_THAT(FinishMoves(), ElementsAre("written 100+20", "deep"));
}

TEST_F(OrderingTest, WriteMayPassADrainByCallButAnAtomicWriteMayNot) {
  Open(Path::kNative);
  Drain(FlushType::kDeep);
  Write(100, 20);
  AtomicWrite(8);
  EXPECT_THAT(Started(), ElementsAre("deep", "WRITE 100+20"));
  EXPECT_THAT(Reply(), ElementsAre("ATOMIC 8+8"));
}

TEST_F(OrderingTest, FailedVerifyStopsTheMovesBehindIt) {
  Open(Path::kNative);
  pipe_->Push(Operation::On(Kind::kVerify, {0, 64}));
  Write(100, 20);
  const Outcome outcome = Commit();
  EXPECT_THAT(Started(), ElementsAre("verify 0+64"));
  EXPECT_THAT(Reply(absl::DataLossError("mismatch")), IsEmpty());
  EXPECT_EQ(outcome.status(), absl::DataLossError("mismatch"));
  EXPECT_TRUE(script_.lane_is_gone);
}

TEST_F(OrderingTest, EachReadGetsItsOwnBytes) {
  Open(Path::kOneSided);
  std::array<Outcome, 2> reads;
  for (Outcome& read : reads) {
    pipe_->Push(Operation::On(Kind::kRead, {0, 1}));
    read = Commit();
    Commit();
  }
  Started();
  Reply(endpoint_.Copy("a"));
  Reply(endpoint_.Copy("b"));
  EXPECT_EQ(reads[0].text() + reads[1].text(), "ab");
}

TEST_F(OrderingTest, LaneErrorFailsWhatIsUnfinishedAndAllThatFollows) {
  Open(Path::kNative);
  Drain();
  const Outcome finished = Commit();
  Drain();
  const Outcome unfinished = Commit();
  Started();
  script_.completed = 1;
  script_.lane_status = absl::UnavailableError("broken");
  while (!unfinished.done()) endpoint_.RunOnce();
  EXPECT_EQ(finished.status(), absl::OkStatus());
  EXPECT_THAT(unfinished.text(), HasSubstr("fenced by a newer writer or revoked"));

  Write(0, 8);
  const Outcome later = Commit();
  EXPECT_FALSE(later.done());
  while (!later.done()) endpoint_.RunOnce();
  EXPECT_EQ(later.status(), unfinished.status());
  EXPECT_THAT(Started(), IsEmpty());
}

TEST_F(OrderingTest, SilentLaneTimesOut) {
  Open(Path::kNative, std::chrono::milliseconds(20));
  Drain();
  const Outcome outcome = Commit();
  while (!outcome.done()) endpoint_.RunOnce();
  EXPECT_EQ(outcome.status().code(), absl::StatusCode::kDeadlineExceeded);
}

TEST_F(OrderingTest, CloseStopsTheLaneAtOnceAndFailsCommitsFromAPoll) {
  Open(Path::kNative);
  Drain();
  const Outcome outcome = Commit();
  pipe_->Close(absl::CancelledError("closed"), nullptr);
  EXPECT_TRUE(script_.lane_is_gone);
  EXPECT_FALSE(outcome.done());
  while (!outcome.done()) endpoint_.RunOnce();
  EXPECT_EQ(outcome.status(), absl::CancelledError("closed"));
}

}  // namespace
}  // namespace flit::pm::internal
