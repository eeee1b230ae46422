// Tests the Noise handshake and the packet cipher, below the level of sessions.

#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <random>
#include <string>

#include "flit/rpc/security/endpoint_crypto.h"
#include "flit/rpc/security/ipsec_gcm.h"
#include "flit/rpc/security/noise.h"
#include "flit/rpc/security/session_cipher.h"
#include "flit/tests/hex.h"

namespace flit::internal::security {
namespace {

using flit::testing::FromHex;
using Text = std::string;

Bytes BytesOf(const Text& text) { return std::as_bytes(std::span(text)); }
std::byte* Into(Text& text) { return reinterpret_cast<std::byte*>(text.data()); }

Secret SecretOf(const char* hex) {
  Secret secret;
  std::memcpy(secret.data(), FromHex(hex).data(), secret.size());
  return secret;
}

// The public-domain test vector of the Cacophony project.
TEST(Noise, MatchesThePublishedVectorAtBothEnds) {
  const Secret psk = SecretOf("54686973206973206d7920417573747269616e20706572737065637469766521");
  const Text prologue = FromHex("4a6f686e2047616c74");
  const std::array payloads = {
      FromHex("4c756477696720766f6e204d69736573"), FromHex("4d757272617920526f746862617264"),
      FromHex("462e20412e20486179656b"), FromHex("4361726c204d656e676572")};
  const std::array expected = {
      FromHex("ca35def5ae56cec33dc2036731ab14896bc4c75dbb07a61f879f8e3afa4c7944"
              "7c37a89fc17813788d30df2d59501d6066f5f8aecc3406bbd9829f2d24a531b1"),
      FromHex("95ebc60d2b1fa672c1f46a8aa265ef51bfe38e7ccb39ec5be34069f144808843"
              "2f29d79368ef9de4e1ae7a362fb05bf0ad668e026bf5714554497b3a720461"),
      FromHex("7c01e898a6201f36aecee532e29cd0b7f8ffa29d3366ad0dce39a6"),
      FromHex("a9ff535aace3db6a1da1a7fb00fe2de2622bb373abad9fb42c00e0")};
  std::array<Text, 4> sent, read;
  for (size_t i = 0; i < sent.size(); ++i) {
    sent[i].resize(expected[i].size());
    read[i].resize(payloads[i].size());
  }

  Noise initiator(psk, BytesOf(prologue)), responder(psk, BytesOf(prologue));
  initiator.WriteFirst(SecretOf("893e28b9dc6ca8d611ab664754b8ceb7bac5117349a4439a6b0569da977c464a"),
                       BytesOf(payloads[0]), Into(sent[0]));
  EXPECT_FALSE(Noise(psk, {}).ReadFirst(BytesOf(sent[0]), Into(read[0]))) << "another prologue";
  EXPECT_FALSE(Noise({}, BytesOf(prologue)).ReadFirst(BytesOf(sent[0]), Into(read[0])))
      << "another key";
  ASSERT_TRUE(responder.ReadFirst(BytesOf(sent[0]), Into(read[0])));
  ASSERT_TRUE(responder.BeginSecond(
      SecretOf("bbdb4cdbd309f1a1f2e1456967fe288cadd6f712d65dc7b7793d5e63da6b375b")));
  responder.WriteSecond(BytesOf(payloads[1]), Into(sent[1]));
  ASSERT_TRUE(initiator.ReadSecond(BytesOf(sent[1]), Into(read[1])));

  Gcm(initiator.Split().from_initiator).Seal({}, {}, BytesOf(payloads[2]), {}, Into(sent[2]));
  Gcm(responder.Split().from_responder).Seal({}, {}, {}, BytesOf(payloads[3]), Into(sent[3]));
  EXPECT_TRUE(Gcm(responder.Split().from_initiator).Open({}, {}, BytesOf(sent[2]), Into(read[2])));
  EXPECT_TRUE(Gcm(initiator.Split().from_responder).Open({}, {}, BytesOf(sent[3]), Into(read[3])));
  EXPECT_EQ(sent, expected);
  EXPECT_EQ(read, payloads);
}

TEST(X25519, RefusesAPointOfSmallOrder) { EXPECT_FALSE(X25519(DrawSecret()).Agree({})); }

#ifdef __x86_64__
TEST(IpsecGcm, AgreesWithOpenSslAtEveryLengthAndSplit) {
  ASSERT_TRUE(HasIpsecGcm()) << "it needs the package libipsec-mb-dev, and AES instructions";
  const std::unique_ptr<AnyGcm> ipsec = NewIpsecGcm();
  Gcm openssl;
  std::mt19937_64 dice(1);
  for (size_t size = 0; size < 66'000; size += size < 1700 ? 1 : 997) {
    SCOPED_TRACE(size);
    Text plain(size + 40, '\0');
    for (char& byte : plain) byte = static_cast<char>(dice());
    Secret key;
    std::memcpy(key.data(), plain.data(), key.size());
    ipsec->SetKey(key);
    openssl.SetKey(key);
    const Gcm::Nonce nonce = {static_cast<uint32_t>(dice()), dice()};
    const Bytes header = BytesOf(plain).first(dice() % 41), body = BytesOf(plain).subspan(40);
    const size_t split = size % 2 == 0 ? size : dice() % (size + 1);

    Text expected(size + Gcm::kTagBytes, '\0');
    openssl.Seal(nonce, header, body, {}, Into(expected));
    Text sealed = plain.substr(40, split);
    sealed.resize(expected.size());
    ipsec->Seal(nonce, header, BytesOf(sealed).first(split), body.subspan(split), Into(sealed));
    ASSERT_EQ(sealed, expected);

    ASSERT_TRUE(ipsec->Open(nonce, header, BytesOf(sealed), Into(sealed)));
    ASSERT_EQ(sealed.substr(0, size), plain.substr(40));
    char& flipped = expected[dice() % expected.size()];
    flipped = static_cast<char>(flipped ^ (1 << dice() % 8));
    ASSERT_FALSE(ipsec->Open(nonce, header, BytesOf(expected), Into(sealed)));
  }
}

TEST(GcmCache, LeavesTheIpsecLibraryToEightEndpointsOrToNoneOnRequest) {
  std::deque<GcmCache> caches(9);
  EXPECT_EQ(std::ranges::count(caches, true, &GcmCache::uses_openssl), 1);
  caches.clear();
  EXPECT_FALSE(GcmCache().uses_openssl());
  setenv("FLIT_OPENSSL_ONLY", "1", 1);
  EXPECT_TRUE(GcmCache().uses_openssl());
  unsetenv("FLIT_OPENSSL_ONLY");
}
#endif

class Cipher : public ::testing::Test {
 protected:
  static constexpr uint64_t kEpoch = SessionCipher::kPacketsPerKey;
  static constexpr size_t kHeader = sizeof(wire::ClientHeader);

  static Text Seal(PacketCipher& cipher, uint64_t number) {
    Text packet(kHeader + 8 + wire::kTagBytes, 'x');
    wire::Store(Into(packet),
                wire::Header{.type = wire::PacketType::kClientData, .number = number});
    cipher.Seal({Into(packet), kHeader + 4}, BytesOf("tail"));
    return packet;
  }

  static bool Opens(PacketCipher& cipher, Text packet) {
    return cipher.Open({Into(packet), packet.size()}) && packet.substr(kHeader, 8) == "xxxxtail";
  }

  // The two ends use different libraries, where the host has both.
  const std::shared_ptr<GcmCache> cache_ =
      std::make_shared<GcmCache>(GcmCache::Library::kQuickest, 512);
  const Secret up_ = DrawSecret(), down_ = DrawSecret();
  SessionCipher client_{cache_, nullptr, up_, down_};
  SessionCipher server_{std::make_shared<GcmCache>(GcmCache::Library::kOpenSsl), nullptr, down_,
                        up_};
};

TEST_F(Cipher, RenewsItsKeyAndStillOpensPacketsThatWereOvertaken) {
  for (uint64_t epoch = 1; epoch <= 4; ++epoch) {
    Text last = Seal(client_, epoch * kEpoch - 1), first = Seal(client_, epoch * kEpoch);
    EXPECT_TRUE(Opens(server_, first));
    EXPECT_TRUE(Opens(server_, last));

    // Tries the session's first key, which opens only packets of the first epoch.
    const auto opens_by_first_key = [&](Text& packet, uint64_t number) {
      return Gcm(up_).Open({2, number}, BytesOf(packet).first(kHeader),
                           BytesOf(packet).subspan(kHeader), Into(packet) + kHeader);
    };
    EXPECT_EQ(opens_by_first_key(last, epoch * kEpoch - 1), epoch == 1);
    EXPECT_FALSE(opens_by_first_key(first, epoch * kEpoch));
  }
}

TEST_F(Cipher, EachRailRenewsAKeyOfItsOwn) {
  for (uint64_t epoch = 0; epoch < 4; ++epoch) {
    EXPECT_TRUE(Opens(server_, Seal(client_, wire::StartOfRail(7) + epoch * kEpoch + 1)));
  }
  for (const uint32_t rail : {0, 1}) {
    const uint64_t number = wire::StartOfRail(rail) + 1;
    Text packet = Seal(client_, number);
    EXPECT_TRUE(Opens(server_, packet));
    EXPECT_EQ(Gcm(up_).Open({2, number}, BytesOf(packet).first(kHeader),
                            BytesOf(packet).subspan(kHeader), Into(packet) + kHeader),
              rail == 0);
  }
}

TEST_F(Cipher, ForgedNumbersDoNotMoveItOn) {
  const Text genuine = Seal(client_, 1);
  for (const uint64_t number : {kEpoch, 2 * kEpoch, 3 * kEpoch, UINT64_MAX}) {
    Text forged = genuine;
    wire::Store(Into(forged) + offsetof(wire::Header, number), number);
    EXPECT_FALSE(Opens(server_, forged));
  }
  EXPECT_TRUE(Opens(server_, genuine));
}

TEST_F(Cipher, HandshakeGivesEachDirectionAndEachSessionItsOwnKey) {
  const auto store = std::make_shared<KeyStore>();
  ASSERT_EQ(store->Add({"k", DrawSecret()}), absl::OkStatus());
  const std::unique_ptr<Crypto> crypto = StoredKeySource(store).ForEndpoint();
  const SharedKey key = crypto->NewestKeys(1).at(0);
  wire::KeyOffer offer;
  const std::unique_ptr<KeyInitiator> initiator = crypto->Initiate(key, {}, offer).value();
  wire::KeyAnswer answer, answer_to_replay;
  wire::Parameters agreed;
  const SharedCipher server = crypto->Respond(key, {}, offer).value()->Finish({}, answer);
  const SharedCipher replayed =
      crypto->Respond(key, {}, offer).value()->Finish({}, answer_to_replay);
  const SharedCipher client = initiator->Finish(answer.message, agreed);

  const Text up = Seal(*client, 1), down = Seal(*server, 1);
  EXPECT_TRUE(Opens(*server, up) && Opens(*client, down));
  EXPECT_FALSE(Opens(*client, up) || Opens(*server, down)) << "reflected";
  EXPECT_FALSE(Opens(*replayed, up));
}

TEST_F(Cipher, MoreSessionsThanTheCacheHoldsKeepTheirOwnKeys) {
  std::vector<std::pair<std::unique_ptr<SessionCipher>, Text>> sessions;
  for (int i = 0; i < 3000; ++i) {
    const Secret key = DrawSecret();
    auto cipher = std::make_unique<SessionCipher>(cache_, nullptr, key, key);
    Text packet = Seal(*cipher, 1);
    sessions.emplace_back(std::move(cipher), std::move(packet));
  }
  for (size_t i = 0; i < sessions.size(); ++i) {
    EXPECT_TRUE(Opens(*sessions[i].first, sessions[i].second));
    EXPECT_FALSE(Opens(*sessions[i].first, sessions[(i + 512) % sessions.size()].second));
  }
}

}  // namespace
}  // namespace flit::internal::security
