// Buffers, the budget for them, and the filling of one from pieces.
#include <array>
#include <thread>
#include <vector>

#include "flit/rpc/memory/buffer_pool.h"
#include "flit/rpc/memory/memory_budget.h"
#include "flit/rpc/transfer/reassembly.h"
#include "gtest/gtest.h"

namespace flit::internal {
namespace {

TEST(BufferPool, SlicesShareABufferUntilTheLastIsGone) {
  const BufferPool::Handle pool = BufferPool::Create(nullptr, SIZE_MAX);
  pool->SetOwner(ThisThread());
  MsgBuf buffer = pool->Copy(std::as_bytes(std::span("abcdef", 6)));
  const std::byte* address = buffer.data();
  SharedBuf slice = std::move(buffer).Share().Slice(2, 3);
  EXPECT_EQ(slice.data(), address + 2);
  EXPECT_EQ(slice.text(), "cde");
  EXPECT_EQ(slice.Slice(1, 99).text(), "de");
  EXPECT_EQ(slice.Slice(99).text(), "");
  EXPECT_EQ(pool->buffers_in_use(), 1);
  std::thread([&] { slice = {}; }).join();
  EXPECT_EQ(pool->buffers_in_use(), 0);
  EXPECT_EQ(pool->Allocate(6).data(), address);
}

TEST(BufferPool, RefusesPastItsLimitAndGivesIdleLargeBuffersBack) {
  const BufferPool::Handle pool = BufferPool::Create(nullptr, 8 << 20);
  absl::StatusOr<MsgBuf> first = pool->TryAllocate(5 << 20);
  ASSERT_TRUE(first.ok());
  EXPECT_EQ(pool->TryAllocate(1).status().code(), absl::StatusCode::kResourceExhausted);
  *first = {};
  pool->Trim();
  EXPECT_EQ(pool->mapped_bytes(), 8 << 20);
  pool->Trim();
  EXPECT_EQ(pool->mapped_bytes(), 0);
  EXPECT_TRUE(pool->TryAllocate(1).ok());
  EXPECT_FALSE(pool->TryAllocate(SIZE_MAX).ok());
}

TEST(MsgBuf, GrowsFromNothingAndKeepsItsContents) {
  MsgBuf buffer;
  for (size_t size = 1; size <= 1000; ++size) {
    buffer.Resize(size);
    buffer.data()[size - 1] = std::byte(size);
  }
  for (size_t i = 0; i < 1000; ++i) ASSERT_EQ(buffer.data()[i], std::byte(i + 1));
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

}  // namespace
}  // namespace flit::internal
