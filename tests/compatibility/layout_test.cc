// The parts of the wire format that the conversations do not reach, since they need RDMA or rails.

#include "flit/rpc/protobuf/method_id.h"
#include "flit/rpc/wire/wire.h"
#include "flit/tests/compatibility/hex_peer.h"

namespace flit::testing {
namespace {

namespace wire = internal::wire;

template <typename Fields>
std::string HexOf(const Fields& fields) {
  return ToHex(std::as_bytes(std::span(&fields, 1)));
}

TEST(Layout, OfBorrowAndLoan) {
  const wire::Borrow borrow = {.call = wire::CallRef::Of(2, 1), .part = 3, .sender_bytes = 4};
  EXPECT_EQ(HexOf(wire::Loan{.borrow = borrow, .address = 5, .key = 6, .begin = 7, .pace = 8}),
            Unspaced("0100 020000000000 03000000 04000000"
                     "0500000000000000 06000000 07000000 08000000 00000000"));
  using enum wire::LoanAnswer;
  EXPECT_EQ(HexOf(std::array{kLent, kRefused, kNotNow, kReconnect}), "00010203");
  EXPECT_EQ(HexOf(std::array{wire::FrameType::kBorrow, wire::FrameType::kLoan}), "1314");
}

TEST(Layout, OfRefusals) {
  using enum wire::Refusal;
  EXPECT_EQ(HexOf(wire::PacketType::kRefuse), "12");
  EXPECT_EQ(HexOf(std::array{kOtherVersion, kNotListening, kFull, kShuttingDown, kKeyRequired,
                             kWrongKey, kNoKeys}),
            "01020304050607");
}

TEST(Layout, OfFlagsAndLimits) {
  EXPECT_EQ(HexOf(std::array{wire::kWantsCredit, wire::kSpareRail, wire::kAckIsPartial,
                             wire::kDraining, wire::kResendEager, wire::kByRdma, wire::kWithdrawn}),
            Unspaced("01 02 01 02 01 01 02"));
  EXPECT_EQ(wire::kUsesRdma, 2u);
  EXPECT_EQ(wire::kContentsFollow, 1u);
  EXPECT_EQ(wire::kMoreEntries, 2u);
  EXPECT_EQ(wire::StartOfRail(7), 0x0700'0000'0000'0000u);
  EXPECT_EQ(wire::kEagerBytes, 65'536u);
  EXPECT_EQ(wire::kAllowance, 8192u);
  EXPECT_EQ(wire::kOrderWindow, 32u);
}

TEST(Layout, OfTypedMethodIds) { EXPECT_EQ(MethodIdOf("foobar"), 0xbf9c'f968); }

}  // namespace
}  // namespace flit::testing
