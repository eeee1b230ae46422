// A client of version 0.1 that has a key, put together from primitives as docs/security.md says.

#include <cstring>

#include "flit/rpc/handshake/siphash.h"
#include "flit/rpc/security/keyring.h"
#include "flit/rpc/security/noise.h"
#include "flit/tests/compatibility/hex_peer.h"

namespace flit::testing {
namespace {

using internal::security::Gcm;
using internal::security::Noise;
using internal::security::Secret;

constexpr char kKey[] = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

std::byte* Into(std::string& bytes) { return reinterpret_cast<std::byte*>(bytes.data()); }

// Noise's REKEY, with a nonce of one's choice.
Secret Rekey(const Secret& key, uint64_t nonce) {
  std::string sealed(48, '\0');
  Gcm(key).Seal({0, nonce}, {}, Secret(), {}, Into(sealed));
  Secret next;
  std::memcpy(next.data(), sealed.data(), next.size());
  return next;
}

class OldKeyedClient : public HexPeer {
 protected:
  void SetUp() override {
    Open({.keys = Must(Keyring::Load("tests/compatibility/0.1/keys"))});
    endpoint_->Handle(1, [](Request request) {
      MsgBuf name = request.Copy(request.peer().key);
      std::move(request).Reply(std::move(name));
    });
    Secret psk;
    internal::security::Hkdf(AsBytes("flit pre-shared key 1"), AsBytes(FromHex(kKey)),
                             {&psk, &id_and_filter_key_});

    std::string header = "f7 01 01 00 07000000 1122334455667788";
    const std::string parameters =
        "0100000000000000 0000000000000000 00000000 10000000 00001000 b0040000 0000000000000000";
    header += Field(Ask(header + "0000000000000000 0c 00 2800" + parameters), 16, 8);
    const std::string prologue = header + "0c 00 2800" + parameters;
    Noise noise(psk, AsBytes(FromHex(prologue)));
    std::string first(48, '\0');
    noise.WriteFirst(internal::security::DrawSecret(), {}, Into(first));
    const std::string filter = Filter(header + parameters + ToHex(AsBytes(first)));
    const std::string welcome =
        Ask(prologue + "0d 00 4000" + Field(ToHex(id_and_filter_key_), 0, 8) + filter +
            ToHex(AsBytes(first)));
    ASSERT_THAT(welcome, StartsAs("f7 01 11 .. 07000000 1122334455667788" +
                                  Filter(filter + Field(welcome, 28, 88)) + "0e"));

    const std::string second = FromHex(FramesOf(welcome, 24).at(0).substr(8));
    std::string agreed(second.size(), '\0');
    ASSERT_TRUE(noise.ReadSecond(AsBytes(second), Into(agreed)));
    session_and_token_ = Field(ToHex(AsBytes(agreed)), 16, 4) + Field(ToHex(AsBytes(agreed)), 8, 8);
    keys_ = noise.Split();
  }

  std::string Filter(const std::string& hex) const {
    const std::string bytes = FromHex(hex);
    std::array<uint64_t, 2> key{};
    std::vector<uint64_t> words(bytes.size() / 8);
    std::memcpy(key.data(), id_and_filter_key_.data() + 8, sizeof(key));
    std::memcpy(words.data(), bytes.data(), bytes.size());
    const uint64_t hash = internal::SipHash(key, words);
    return ToHex(std::as_bytes(std::span(&hash, 1)));
  }

  // Makes a call in packet `number`, and gives the frames of its answer.
  std::string Call(uint64_t number, const Secret& sending, const Secret& receiving) {
    const std::string header =
        FromHex("f7 01 02 80" + session_and_token_ + ToHex(std::as_bytes(std::span(&number, 1))) +
                "07000000 b004 0002");
    const std::string frames = FromHex("01 00 1000 0000 010000000000 01000000 ffffffff");
    std::string sealed(frames.size() + 16, '\0');
    Gcm(sending).Seal({2, number}, AsBytes(header), AsBytes(frames), {}, Into(sealed));
    const std::string answer = FromHex(Ask(ToHex(AsBytes(header + sealed))));
    EXPECT_THAT(ToHex(AsBytes(answer)), StartsAs("f7 01 13 8. 07000000"));
    uint64_t answers_number = 0;
    std::memcpy(&answers_number, answer.data() + 16, sizeof(answers_number));
    std::string opened(answer.size() - 40 - 16, '\0');
    EXPECT_TRUE(Gcm(receiving).Open({19, answers_number}, AsBytes(answer).first(40),
                                    AsBytes(answer).subspan(40), Into(opened)));
    return ToHex(AsBytes(opened));
  }

  const std::string reply_ = Unspaced("07 00 0b00 0000 010000000000 6f6c64");
  Secret id_and_filter_key_;
  std::string session_and_token_;
  Noise::Keys keys_;
};

TEST_F(OldKeyedClient, Calls) {
  EXPECT_EQ(Call(1, keys_.from_initiator, keys_.from_responder), reply_);
}

TEST_F(OldKeyedClient, RenewsItsKey) {
  EXPECT_EQ(Call(1 << 20, Rekey(keys_.from_initiator, UINT64_MAX), keys_.from_responder), reply_);
}

TEST_F(OldKeyedClient, CallsOnASecondRail) {
  EXPECT_EQ(Call((uint64_t{1} << 56) + 1, Rekey(keys_.from_initiator, UINT64_MAX - 1),
                 Rekey(keys_.from_responder, UINT64_MAX - 1)),
            reply_);
}

}  // namespace
}  // namespace flit::testing
