// One end of Noise_NNpsk0_25519_AESGCM_SHA256, from revision 34 of the Noise Protocol Framework:
//   -> psk, e
//   <- e, ee
// After a Read has failed it is of no more use, so try a copy.
#pragma once

#include <cstddef>
#include <optional>

#include "flit/rpc/security/primitives.h"

namespace flit::internal::security {

class Noise {
 public:
  // A message is this much longer than its payload.
  static constexpr size_t kOverhead = sizeof(Block32) + Gcm::kTagBytes;

  struct Keys {
    Secret from_initiator;
    Secret from_responder;
  };

  Noise(const Secret& psk, Bytes prologue);

  // The initiator's steps.
  void WriteFirst(const Secret& ephemeral, Bytes payload, std::byte* message);
  bool ReadSecond(Bytes message, std::byte* payload);

  // The responder's steps. Only BeginSecond, which follows authentication, does costly arithmetic.
  bool ReadFirst(Bytes message, std::byte* payload);
  bool BeginSecond(const Secret& ephemeral);
  void WriteSecond(Bytes payload, std::byte* message);

  Keys Split() const;

 private:
  void MixHash(Bytes data) { hash_ = Sha256({hash_, data}); }
  void MixKey(Bytes input) { Hkdf(chain_, input, {&chain_, &key_}); }
  void MixEphemeral(const Block32& public_key);
  bool MixAgreement();
  void Write(Bytes payload, std::byte* message);
  bool ReadEphemeral(Bytes message);
  bool ReadPayload(Bytes message, std::byte* payload);

  Secret chain_;
  Secret key_;  // Each encrypts one payload, so the nonce is always zero.
  Block32 hash_{};
  std::optional<X25519> own_;
  Block32 peer_{};
};

// Noise's REKEY. A `branch` above zero gives another key instead, unrelated to that one.
Secret NextKey(const Secret& key, uint32_t branch = 0);

// Tries a handshake with itself. FAILED_PRECONDITION names the algorithm that OpenSSL refuses.
absl::Status CheckAlgorithms();

}  // namespace flit::internal::security
