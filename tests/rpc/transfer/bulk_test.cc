// What either end of a bulk transfer does about a peer that lies or stalls.

#include "flit/tests/rpc/scattered.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

class Liars : public SimPair {
 protected:
  // Sends one frame in the name of whoever sent the latest captured packet of that type.
  template <typename Header, typename Fields>
  void Forge(wire::PacketType from, wire::FrameType type, const Fields& fields, uint8_t flags,
             size_t payload = 0) {
    Captured packet =
        *std::find_if(captured_.rbegin(), captured_.rend(),
                      [&](const Captured& each) { return each.bytes[2] == std::byte(from); });
    auto header = wire::Load<Header>(packet.bytes.data());
    header.common.number += ++forged_;
    packet.bytes.assign(sizeof(header) + wire::kFrameOverhead<Fields> + payload, std::byte{1});
    wire::Store(&packet.bytes[0], header);
    wire::Store(&packet.bytes[sizeof(header)],
                wire::FrameHeader{type, flags, static_cast<uint16_t>(sizeof(fields) + payload)});
    wire::Store(&packet.bytes[sizeof(header) + sizeof(wire::FrameHeader)], fields);
    Inject(packet);
  }

  Outcome StartHeld() {
    Boot();
    held_.clear();
    Capture();
    Outcome call = Start(session_, kHold, {},
                         {.bulk = {source_.As(BulkAccess::kRead), sink_.As(BulkAccess::kWrite)}});
    network_.RunFor(20us);
    return call;
  }

  static constexpr wire::CallRef kFirstCall = {1 << 16};
  Scattered source_{20'000, {6000}};
  Scattered sink_{20'000, {6000}};
  uint64_t forged_ = 0;
};

TEST_F(Liars, OrderForWhatWasNotExposedEndsTheCallAndMovesNothing) {
  const wire::Order valid = {.call = kFirstCall, .part = 2, .length = 100, .bulk = 1, .floor = 2};
  std::vector<std::pair<wire::Order, uint8_t>> orders(6, {valid, wire::kPush});
  orders[0].second = 0;
  orders[1].first.bulk = 0;
  orders[2].first.bulk = 2;
  orders[3].first.offset = 19'901;
  orders[4].first.offset = UINT64_MAX - 50;
  orders[5].first.part = 2 + wire::kOrderWindow;
  for (const auto& [order, flags] : orders) {
    const Outcome call = StartHeld();
    Forge<wire::ServerHeader>(wire::PacketType::kServerData, wire::FrameType::kOrder, order, flags);
    Forge<wire::ServerHeader>(wire::PacketType::kServerData, wire::FrameType::kOrderPiece,
                              wire::OrderPiece{kFirstCall, order.part}, 0, 100);
    SIM_AWAIT(call.done());
    EXPECT_THAT(call.status(),
                MayHaveRunWith(absl::StatusCode::kPermissionDenied, "did not expose"));
    EXPECT_EQ(client_->stats().bulk_bytes, 0U);
  }
  EXPECT_TRUE(source_.IsBlank() && sink_.IsBlank());
}

TEST_F(Liars, PieceOutsideItsOrderIsDropped) {
  StartHeld();
  const wire::Order order = {.call = kFirstCall, .part = 2, .length = 100, .bulk = 1, .floor = 2};
  Forge<wire::ServerHeader>(wire::PacketType::kServerData, wire::FrameType::kOrder, order,
                            wire::kPush);
  Forge<wire::ServerHeader>(wire::PacketType::kServerData, wire::FrameType::kOrderPiece,
                            wire::OrderPiece{kFirstCall, 2, 1}, 0, 100);
  SIM_AWAIT(client_->stats().drops.malformed == 1);
  EXPECT_TRUE(sink_.IsBlank());
  session_ = {};
}

TEST_F(Liars, ClientCannotClaimToHaveWrittenWithoutALoan) {
  StartHeld();
  client_host_.Pause(1min);
  Outcome pull;
  held_[0].bulk().Pull(0, server_->Allocate(10'000), pull.Callback());
  network_.RunFor(20us);
  Forge<wire::ClientHeader>(wire::PacketType::kClientData, wire::FrameType::kMoved,
                            wire::PartRange{kFirstCall, 2, 0, 10'000}, 0);
  SIM_AWAIT(pull.done());
  EXPECT_EQ(server_->stats().drops.malformed, 1U);
  EXPECT_EQ(pull.status().code(), absl::StatusCode::kAborted);
  session_ = {};
}

TEST_F(Liars, MalformedManifestIsRefusedWithoutRunning) {
  StartHeld();
  Forge<wire::ClientHeader>(wire::PacketType::kClientData, wire::FrameType::kCall,
                            wire::Call{wire::CallRef::Of(2, 1), kHold, wire::kNoTimeout},
                            wire::kHasManifest, 20);
  SIM_AWAIT(server_->stats().calls_refused == 1);
  EXPECT_EQ(held_.size(), 1U);
  session_ = {};
}

TEST_F(Liars, StalledPushIsWithdrawnAndTheCallGoesOn) {
  const Outcome call = StartHeld();
  client_host_.Pause(8s);
  absl::Status pushed = absl::UnknownError("");
  held_[0].bulk(1).Push(0, Pattern(*server_, 20'000, 1),
                        [&](absl::Status status) { pushed = status; });
  network_.RunFor(9s);
  EXPECT_EQ(pushed.code(), absl::StatusCode::kAborted);
  EXPECT_LT(client_->stats().packets_sent, 50U);
  held_[0].bulk(1).Push(0, Pattern(*server_, 20'000, 2));
  std::move(held_[0]).Reply();
  SIM_AWAIT(call.done());
  EXPECT_EQ(call.status(), absl::OkStatus());
  EXPECT_TRUE(HasPattern(sink_.Get(), 2));
}

}  // namespace
}  // namespace flit::testing
