// Each part that tracks the packets and calls in flight, alone, with time as an argument.

#include "flit/rpc/client/slot_table.h"
#include "flit/rpc/link/credits.h"
#include "flit/rpc/link/loss_recovery.h"
#include "flit/rpc/link/path_mtu.h"
#include "flit/rpc/link/receive_window.h"
#include "flit/rpc/link/resequencer.h"
#include "gtest/gtest.h"

namespace flit::internal {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart(1h);

TEST(ReceiveWindow, TellsGapsLatePacketsAndDuplicatesApart) {
  using enum ReceiveWindow::Arrival;
  ReceiveWindow window;
  EXPECT_EQ(window.Record(0), kDuplicate);
  EXPECT_EQ(window.Record(1), kInOrder);
  EXPECT_EQ(window.Record(4), kAfterGap);
  EXPECT_EQ(window.Record(2), kLate);
  EXPECT_EQ(window.Record(2), kDuplicate);
  EXPECT_EQ(window.bits(), 0b11101);
  EXPECT_EQ(window.Record(67), kAfterGap);
  EXPECT_EQ(window.Record(3), kDuplicate) << "too old to tell";
  EXPECT_EQ(window.Record(5), kLate);
}

// A further rail reads the clock for itself, so a packet can seem later than the poll's timers.
TEST(Resequencer, DeliversWhatItKeepsBeforeItForgetsALink) {
  TimerQueue timers;
  EndpointStats stats;
  int delivered = 0;
  Resequencer resequencer(timers, stats, [&](const RxPacket&, const BurstTime&) { ++delivered; });
  EXPECT_FALSE(resequencer.Admit({.number = 1}, 5, 64us, {}, {kStart, kStart}).kept);
  EXPECT_TRUE(resequencer.Admit({.number = 9}, 5, 64us, {}, {kStart + 501ms, kStart}).kept);
  timers.Fire(kStart + 500ms, 10);
  EXPECT_EQ(delivered, 1);
  EXPECT_EQ(timers.next(), kNever);
}

TEST(SentLog, ALaterAckSettlesEveryEarlierPacket) {
  SentLog log;
  for (int i = 0; i < 5; ++i) log.Add(kStart);
  EXPECT_EQ(log.Expand(6), 0) << "never sent";
  std::string fates;
  log.Resolve(4, log.Expand(4), 0b1011,
              [&](uint64_t, const SentPacket&, bool lost) { fates += lost ? 'L' : 'a'; });
  EXPECT_EQ(fates, "aLaa");
  EXPECT_EQ(log.Expand(4), 0);
  EXPECT_EQ(log.Expand(5), 5);
}

TEST(LossTimer, HasAFloorBacksOffAndIgnoresOurOwnPauses) {
  cc::RttEstimator rtt;
  rtt.AddSample(2us);
  LossTimer timer(100us, 2us);
  timer.OnDataSent(kStart, false);
  EXPECT_EQ(timer.Due(rtt), kStart + 100us);
  timer.OnExpiry(kStart + 10min, rtt, true);
  EXPECT_EQ(timer.silence(), 100us);
  EXPECT_EQ(timer.Due(rtt), kStart + 10min + 200us);
  timer.OnDataSent(kStart + 11min, true);
  EXPECT_EQ(timer.Due(rtt), kStart + 10min + 200us) << "new calls must not hide a dead peer";

  // The answer shows that the timer fired too soon, and widens it.
  rtt.AddSample(1ms);
  timer.OnAnswer(kStart + 12min, true);
  EXPECT_EQ(timer.silence(), 0s);
  EXPECT_GT(timer.Due(rtt), kStart + 12min + 1ms);
}

TEST(Credits, EachKindHasItsOwnWindowAndOnePacketAlwaysFits) {
  Credits credits;
  credits.OnGrant(20'000);
  EXPECT_EQ(credits.piece_window(), 16'384);
  credits.OnDelivered(16'384);
  EXPECT_TRUE(credits.AllowsPiece(60'000));
  credits.SpendOnPiece(15'000);
  EXPECT_TRUE(credits.AllowsPiece(5000));
  EXPECT_FALSE(credits.AllowsPiece(5001));
  credits.SpendOnCall(100);
  EXPECT_TRUE(credits.AllowsCall(19'900));
  credits.Return({.call_bytes = 100, .cargo = SentPacket::Cargo::kPiece, .range = {0, 15'000}});
  EXPECT_EQ(credits.in_flight(), 0);
}

TEST(SlotTable, AReusedSlotDoesNotAnswerToItsEarlierCall) {
  SlotTable table;
  ClientCall first(1, {}, {}, kForever);
  ClientCall second(1, {}, {}, kForever);
  table.Assign(first);
  EXPECT_EQ(table.Floor(), first.ref.number());
  table.Vacate(first.ref, false);
  table.Assign(second);
  EXPECT_EQ(second.ref.slot(), first.ref.slot());
  EXPECT_EQ(table.Find(first.ref), nullptr);
  EXPECT_EQ(table.Find(second.ref), &second);
  EXPECT_EQ(table.Floor(), second.ref.number());
}

uint32_t Settle(PathMtu& path, uint32_t carries, Instant now, bool carries_runs = true) {
  while (const uint32_t probe = path.ProbeDue(now)) {
    path.OnProbeSent();
    if (probe <= carries && (carries_runs || !path.probes_in_run())) path.OnEcho(probe);
    path.OnProbeResolved(now);
  }
  return path.size();
}

TEST(PathMtu, GrowsOnProofShrinksOnLossAndLooksAgainLater) {
  PathMtu path(65'507);
  EXPECT_EQ(Settle(path, 9000, kStart), 1200);
  path.BeginSearch(65'507);
  EXPECT_EQ(Settle(path, 9000, kStart), 8972);
  for (int i = 0; i < 8; ++i) path.OnLoss(kStart);
  EXPECT_EQ(Settle(path, 9000, kStart), 8972) << "loss alone is no proof";
  for (int i = 0; i < 16; ++i) path.OnLoss(kStart);
  EXPECT_EQ(Settle(path, 1460, kStart), 1452);
  EXPECT_EQ(Settle(path, 65'507, kStart + 29s), 1452);
  EXPECT_EQ(Settle(path, 65'507, kStart + 30s), 65'507);
}

TEST(PathMtu, FindsThatRunsVanishAndLooksAgainLater) {
  PathMtu path(1472);
  path.BeginSearch(1472);
  Settle(path, 1472, kStart);
  for (int i = 0; i < 8; ++i) path.OnLoss(kStart);
  EXPECT_EQ(Settle(path, 1472, kStart, /*carries_runs=*/false), 1424) << "for full runs";
  EXPECT_TRUE(path.drops_runs());
  EXPECT_EQ(Settle(path, 1472, kStart + 30s), 1472);
  EXPECT_FALSE(path.drops_runs());
}

}  // namespace
}  // namespace flit::internal
