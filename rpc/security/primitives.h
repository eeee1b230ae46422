// OpenSSL's primitives. A failure that no input can cause, such as want of memory, ends the
// process, unless a FailureTrap is set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"

struct evp_cipher_ctx_st;
struct evp_pkey_st;

namespace flit::internal::security {

using Bytes = std::span<const std::byte>;
using Block32 = std::array<std::byte, 32>;

// While one lives, a failure on this thread is kept here instead, and whatever is computed from
// then on is worthless. OpenSSL's configuration can forbid an algorithm, as FIPS mode does X25519.
class FailureTrap {
 public:
  FailureTrap();
  FailureTrap(const FailureTrap&) = delete;
  FailureTrap& operator=(const FailureTrap&) = delete;
  ~FailureTrap();

  const absl::Status& status() const { return status_; }

 private:
  mutable absl::Status status_;
  absl::Status* const outer_;
};

void Wipe(void* memory, size_t size);

// 32 bytes that are wiped when they go.
struct Secret : Block32 {
  Secret() : Block32{} {}
  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret() { Wipe(data(), size()); }
};

Secret DrawSecret();

// Hashes the parts as if they were concatenated.
Block32 Sha256(std::initializer_list<Bytes> parts);

// HKDF-SHA256 with no info, of up to three blocks.
void Hkdf(Bytes salt, Bytes input, std::initializer_list<Secret*> outputs);

class X25519 {
 public:
  explicit X25519(const Secret& private_key);

  const Block32& public_key() const { return public_key_; }
  // The shared secret, or nullopt if `peer` is a point of small order.
  std::optional<Secret> Agree(const Block32& peer) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
  Block32 public_key_{};
};

// AES-256-GCM with one key at a time. One object serves any number of messages, in both directions.
class AnyGcm {
 public:
  static constexpr size_t kTagBytes = 16;

  // With a `domain` of zero, it is Noise's.
  struct Nonce {
    uint32_t domain;
    uint64_t counter;

    std::array<unsigned char, 12> BigEndian() const;
  };

  virtual ~AnyGcm() = default;

  virtual void SetKey(const Secret& key) = 0;
  // Writes both parts, encrypted, and then the tag to `out`, which may be where `first` is.
  virtual void Seal(Nonce nonce, Bytes associated, Bytes first, Bytes second, std::byte* out) = 0;
  // `sealed` ends with its tag. `out` may be where it is, and is written even on failure.
  virtual bool Open(Nonce nonce, Bytes associated, Bytes sealed, std::byte* out) = 0;
};

// OpenSSL's, which works everywhere.
class Gcm final : public AnyGcm {
 public:
  Gcm();
  explicit Gcm(const Secret& key) : Gcm() { SetKey(key); }

  void SetKey(const Secret& key) override;
  void Seal(Nonce nonce, Bytes associated, Bytes first, Bytes second, std::byte* out) override;
  bool Open(Nonce nonce, Bytes associated, Bytes sealed, std::byte* out) override;

 private:
  struct Free {
    void operator()(evp_cipher_ctx_st* context) const;
  };

  void Begin(Nonce nonce, Bytes associated, bool sealing);
  void Process(Bytes in, std::byte* out);

  std::unique_ptr<evp_cipher_ctx_st, Free> context_;
};

}  // namespace flit::internal::security
