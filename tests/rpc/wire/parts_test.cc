// Tests the wire format and the protocol's small types, each alone.
#include <string>
#include <vector>

#include "flit/rpc/handshake/secrets.h"
#include "flit/rpc/wire/packet.h"
#include "flit/tests/hex.h"
#include "gtest/gtest.h"

namespace flit::internal::wire {
namespace {

using namespace std::chrono_literals;

std::vector<std::byte> FromHex(const std::string& hex) {
  const std::string bytes = flit::testing::FromHex(hex);
  const std::span view = std::as_bytes(std::span(bytes));
  return {view.begin(), view.end()};
}

// Written out from docs/protocol.md, so that a change to the structs cannot go unnoticed.
const char kClientHeader[] =
    "f7 01 02 01 07000000 8877665544332211 0900000000000000 03000000 b004 0002";
const char kCallFrame[] = "01 00 1200 0500 2a0000000000 01020304 e8030000 6869";
const char kServerHeader[] =
    "f7 01 13 02 03000000 8877665544332211 0400000000000000 0d00000000000000 09000000 0008 0024";

TEST(Wire, ReadsAClientPacket) {
  const std::vector<std::byte> bytes = FromHex(std::string(kClientHeader) + kCallFrame);
  const Packet packet = Packet::Parse(bytes).value();
  const auto header = packet.header<ClientHeader>();
  EXPECT_EQ(header.common.type, PacketType::kClientData);
  EXPECT_EQ(header.common.flags, kWantsCredit);
  EXPECT_EQ(header.common.session, 7);
  EXPECT_EQ(header.common.token, 0x1122334455667788);
  EXPECT_EQ(header.common.number, 9);
  EXPECT_EQ(header.client_session, 3);
  EXPECT_EQ(header.max_packet, 1200);
  EXPECT_EQ(header.reply_grant, 512);

  const Frame frame = *packet.begin();
  EXPECT_EQ(frame.type, FrameType::kCall);
  EXPECT_EQ(frame.fields<Call>().call, CallRef::Of(42, 5));
  EXPECT_EQ(frame.fields<Call>().method, 0x04030201);
  EXPECT_EQ(DecodeTimeout(frame.fields<Call>().timeout), 1024us);
  EXPECT_EQ(frame.payload<Call>().size(), 2);
  EXPECT_TRUE(++packet.begin() == packet.end());
}

TEST(Wire, ReadsAServerPacket) {
  const std::vector<std::byte> bytes = FromHex(kServerHeader);
  const auto header = Packet::Parse(bytes).value().header<ServerHeader>();
  EXPECT_EQ(header.common.flags, kDraining);
  EXPECT_EQ(header.ack_bits, 0b1101);
  EXPECT_EQ(header.ack, 9);
  EXPECT_EQ(FromCompact(header.hold), 0);
  EXPECT_EQ(FromCompact(header.grant), 1024 << 4);
}

TEST(Wire, RefusesEveryTruncationButAWholeHeader) {
  const std::vector<std::byte> bytes = FromHex(std::string(kClientHeader) + kCallFrame);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_EQ(Packet::Parse(std::span(bytes).first(size)).has_value(), size == 32) << size;
  }
}

TEST(Wire, SkipsOnlyFramesThatSaySo) {
  const auto parses = [](const char* frame) {
    return Packet::Parse(FromHex(std::string(kClientHeader) + frame)).has_value();
  };
  EXPECT_TRUE(parses("80 00 0100 ff"));
  EXPECT_FALSE(parses("7f 00 0100 ff"));
  EXPECT_FALSE(parses("07 00 0800 0000000000000000")) << "a server's frame";
  EXPECT_FALSE(parses("04 00 0700 00000000000000")) << "too short for its fields";
}

TEST(Wire, CompactNumbersRoundDownByUnderATenthOfAPercent) {
  for (uint64_t value = 1; value < uint64_t{1} << 41; value += value / 3 + 1) {
    const uint64_t back = FromCompact(ToCompact(value));
    EXPECT_LE(back, value);
    EXPECT_LE(value - back, value / 1024);
  }
  EXPECT_EQ(ToCompact(UINT64_MAX), 0xFFFF);
}

TEST(Wire, TimeoutsNeverShrink) {
  for (Duration timeout = 1ns; timeout < 24h * 365 * 50; timeout = timeout * 3 / 2 + 1ns) {
    const Duration back = DecodeTimeout(EncodeTimeout(timeout));
    EXPECT_GE(back, timeout);
    EXPECT_LE(back, timeout + std::max<Duration>(1024ns, timeout / 1000));
  }
  EXPECT_EQ(DecodeTimeout(EncodeTimeout(-1s)), 0s);
  EXPECT_EQ(DecodeTimeout(EncodeTimeout(kForever)), kForever);
}

// The reference vectors, for the key 00..0f and the messages of 0, 8 and 16 bytes from 00 up.
TEST(SipHash, MatchesTheReference) {
  const std::array<uint64_t, 2> counting = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
  EXPECT_EQ(SipHash(counting, {}), 0x726fdb47dd0e0e31);
  EXPECT_EQ(SipHash(counting, std::span(counting).first(1)), 0x93f5f5799a932462);
  EXPECT_EQ(SipHash(counting, counting), 0x3f2acc7f57c29bdb);
}

TEST(Secrets, ACookieIsForOneHandshakeAndExpires) {
  const Secrets secrets({1, 2});
  Route other;
  other.bytes[31] = std::byte{1};
  const uint64_t handshake = secrets.HandshakeId(Route(), 5);
  const Instant now(1000s);
  const uint64_t cookie = secrets.Cookie(handshake, now);
  EXPECT_TRUE(secrets.IsCookie(cookie, handshake, now + 8s));
  EXPECT_FALSE(secrets.IsCookie(cookie, handshake, now + 16s));
  EXPECT_FALSE(secrets.IsCookie(cookie, secrets.HandshakeId(other, 5), now));
  EXPECT_FALSE(secrets.IsCookie(cookie, secrets.HandshakeId(Route(), 6), now));
  EXPECT_FALSE(Secrets({1, 3}).IsCookie(cookie, handshake, now));
}

}  // namespace
}  // namespace flit::internal::wire
