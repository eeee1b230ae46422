// Each protocol mechanism alone, with time as an argument.
#include <array>
#include <string>
#include <vector>

#include "flit/base/log.h"
#include "flit/rpc/client/slot_table.h"
#include "flit/rpc/link/credits.h"
#include "flit/rpc/link/loss_recovery.h"
#include "flit/rpc/link/path_mtu.h"
#include "flit/rpc/link/receive_window.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/transfer/reassembly.h"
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
  LossTimer timer(100us);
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
  ClientCall first(1, {}, {});
  ClientCall second(1, {}, {});
  table.Assign(first);
  EXPECT_EQ(table.Floor(), first.ref.number());
  table.Vacate(first.ref, false);
  table.Assign(second);
  EXPECT_EQ(second.ref.slot(), first.ref.slot());
  EXPECT_EQ(table.Find(first.ref), nullptr);
  EXPECT_EQ(table.Find(second.ref), &second);
  EXPECT_EQ(table.Floor(), second.ref.number());
}

uint32_t Settle(PathMtu& path, uint32_t carries, Instant now) {
  while (const uint32_t probe = path.ProbeDue(now)) {
    path.OnProbeSent();
    if (probe <= carries) path.OnEcho(probe);
    path.OnProbeResolved(now);
  }
  return path.size();
}

TEST(PathMtu, GrowsOnProofShrinksOnLossAndLooksAgainLater) {
  PathMtu path(65'507);
  EXPECT_EQ(Settle(path, 9000, kStart), 1200);
  path.BeginSearch(65'507);
  EXPECT_EQ(Settle(path, 9000, kStart), 8972);
  for (int i = 0; i < 8; ++i) path.OnLoss();
  EXPECT_EQ(Settle(path, 9000, kStart), 8972) << "loss alone is no proof";
  for (int i = 0; i < 8; ++i) path.OnLoss();
  EXPECT_EQ(Settle(path, 1460, kStart), 1452);
  EXPECT_EQ(Settle(path, 65'507, kStart + 29s), 1452);
  EXPECT_EQ(Settle(path, 65'507, kStart + 30s), 65'507);
}

TEST(MemoryBudget, LargeMessagesWaitInTurnWithoutHoldingUpSmallOnesOrOtherSessions) {
  constexpr size_t kMiB = 1 << 20;
  MemoryBudget budget(8 * kMiB, 4 * kMiB);
  std::array<MemoryBudget::Account, 3> session;
  std::array<MemoryBudget::Reservation, 6> message;
  EXPECT_TRUE(budget.Reserve(message[0], session[0], 3 * kMiB));
  EXPECT_FALSE(budget.Reserve(message[1], session[0], 3 * kMiB)) << "past its session's share";
  EXPECT_TRUE(budget.Reserve(message[2], session[1], 3 * kMiB));
  EXPECT_FALSE(budget.Reserve(message[3], session[2], 20 * kMiB));
  EXPECT_TRUE(budget.Reserve(message[4], session[0], 1000));
  budget.Release(message[4]);

  budget.Release(message[0]);
  EXPECT_EQ(budget.PopGranted(), nullptr) << "a later message must not overtake";
  budget.Release(message[2]);
  EXPECT_EQ(budget.PopGranted(), &message[3]);
  budget.Release(message[3]);
  EXPECT_EQ(budget.PopGranted(), &message[1]);
  budget.Release(message[1]);
  EXPECT_EQ(budget.reserved_bytes(), 0);
}

TEST(Reassembly, RefusesPiecesOutsideTheMessageAndEndlessHoles) {
  MsgBuf buffer;
  buffer.Resize(1000);
  Reassembly reassembly;
  reassembly.Start(std::move(buffer));
  const std::vector<std::byte> bytes(1000, std::byte{7});
  EXPECT_FALSE(reassembly.Add(1, bytes));
  EXPECT_FALSE(reassembly.Add(UINT32_MAX, std::span(bytes).first(2)));
  int accepted = 0;
  for (uint32_t at = 0; at < 1000; at += 2)
    accepted += reassembly.Add(at, std::span(bytes).first(1));
  EXPECT_EQ(accepted, 20);
  EXPECT_TRUE(reassembly.Add(0, bytes));
  EXPECT_EQ(reassembly.missing(), 0);
}

TEST(Log, PassesTenMessagesASecondAndCountsTheRest) {
  std::vector<std::string> lines;
  Log log([&](LogLevel, std::string_view line) { lines.emplace_back(line); });
  for (int i = 0; i < 25; ++i) log.Write(LogLevel::kWarning, "flood", kStart);
  log.Write(LogLevel::kWarning, "later", kStart + 1s);
  ASSERT_EQ(lines.size(), 11);
  EXPECT_EQ(lines.back(), "later (15 earlier messages left out)");
}

}  // namespace
}  // namespace flit::internal
