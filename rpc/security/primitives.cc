#include "flit/rpc/security/primitives.h"

#include <endian.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/die.h"

namespace flit::internal::security {
namespace {

thread_local absl::Status* trapped_failure = nullptr;

[[gnu::cold]] void Fail(const char* what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  std::string cause =
      absl::StrCat("OpenSSL failed at ", what, ": ", reason != nullptr ? reason : "no reason");
  if (EVP_default_properties_is_fips_enabled(nullptr) == 1) {
    cause += "; it is in FIPS mode, and Flit's keys need X25519, HKDF, SHA-256 and AES-GCM";
  }
  if (trapped_failure == nullptr) Die(cause);
  trapped_failure->Update(absl::FailedPreconditionError(cause));
}

bool Require(bool succeeded, const char* what) {
  if (!succeeded) [[unlikely]]
    Fail(what);
  return succeeded;
}

unsigned char* Raw(std::byte* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
const unsigned char* Raw(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

FailureTrap::FailureTrap() : outer_(std::exchange(trapped_failure, &status_)) {}

FailureTrap::~FailureTrap() { trapped_failure = outer_; }

void Wipe(void* memory, size_t size) { OPENSSL_cleanse(memory, size); }

Secret DrawSecret() {
  Secret secret;
  Require(RAND_priv_bytes(Raw(secret.data()), secret.size()) == 1, "drawing a secret");
  return secret;
}

// Looking an algorithm up costs more than using it, so each is fetched once.
Block32 Sha256(std::initializer_list<Bytes> parts) {
  static EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool ok = context && EVP_DigestInit_ex2(context.get(), sha256, nullptr) == 1;
  for (const Bytes part : parts) {
    ok = ok && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  }
  Block32 digest{};
  Require(ok && EVP_DigestFinal_ex(context.get(), Raw(digest.data()), nullptr) == 1, "SHA-256");
  return digest;
}

void Hkdf(Bytes salt, Bytes input, std::initializer_list<Secret*> outputs) {
  static EVP_KDF* const hkdf = EVP_KDF_fetch(nullptr, "HKDF", nullptr);
  const Owned<EVP_KDF_CTX> context(EVP_KDF_CTX_new(hkdf), EVP_KDF_CTX_free);
  char digest[] = "SHA256";
  // OpenSSL takes a null pointer for no input at all, rather than an empty one.
  void* const key =
      input.empty() ? static_cast<void*>(digest) : const_cast<std::byte*>(input.data());
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, 0),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SALT, const_cast<std::byte*>(salt.data()),
                                        salt.size()),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, key, input.size()),
      OSSL_PARAM_construct_end()};
  std::array<unsigned char, 3 * sizeof(Secret)> derived{};
  Require(context && outputs.size() <= 3 &&
              EVP_KDF_derive(context.get(), derived.data(), outputs.size() * sizeof(Secret),
                             parameters.data()) == 1,
          "HKDF");
  const unsigned char* next = derived.data();
  for (Secret* output : outputs) {
    std::memcpy(output->data(), next, output->size());
    next += output->size();
  }
  Wipe(derived.data(), derived.size());
}

X25519::X25519(const Secret& private_key)
    : key_(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, Raw(private_key.data()),
                                        private_key.size()),
           EVP_PKEY_free) {
  size_t size = public_key_.size();
  Require(key_ && EVP_PKEY_get_raw_public_key(key_.get(), Raw(public_key_.data()), &size) == 1,
          "X25519");
}

std::optional<Secret> X25519::Agree(const Block32& peer) const {
  const Owned<EVP_PKEY> other(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, Raw(peer.data()), peer.size()),
      EVP_PKEY_free);
  const Owned<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  if (!Require(other && context && EVP_PKEY_derive_init(context.get()) == 1, "X25519"))
    return std::nullopt;
  Secret shared;
  size_t size = shared.size();
  if (EVP_PKEY_derive_set_peer(context.get(), other.get()) == 1 &&
      EVP_PKEY_derive(context.get(), Raw(shared.data()), &size) == 1) {
    return shared;
  }
  ERR_clear_error();  // Leave no error on this thread for the application's own TLS to find.
  return std::nullopt;
}

std::array<unsigned char, 12> AnyGcm::Nonce::BigEndian() const {
  std::array<unsigned char, 12> bytes;
  const uint32_t high = htobe32(domain);
  const uint64_t low = htobe64(counter);
  std::memcpy(bytes.data(), &high, sizeof(high));
  std::memcpy(bytes.data() + sizeof(high), &low, sizeof(low));
  return bytes;
}

void Gcm::Free::operator()(evp_cipher_ctx_st* context) const { EVP_CIPHER_CTX_free(context); }

Gcm::Gcm() : context_(EVP_CIPHER_CTX_new()) {
  static EVP_CIPHER* const gcm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  Require(context_ && EVP_EncryptInit_ex2(context_.get(), gcm, nullptr, nullptr, nullptr) == 1,
          "AES-GCM");
}

void Gcm::SetKey(const Secret& key) {
  Require(EVP_EncryptInit_ex2(context_.get(), nullptr, Raw(key.data()), nullptr, nullptr) == 1,
          "AES-GCM");
}

void Gcm::Begin(Nonce nonce, Bytes associated, bool sealing) {
  const std::array iv = nonce.BigEndian();
  Require(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, iv.data(), sealing ? 1 : 0,
                             nullptr) == 1,
          "AES-GCM");
  Process(associated, nullptr);
}

void Gcm::Process(Bytes in, std::byte* out) {
  int written = 0;
  Require(in.empty() || EVP_CipherUpdate(context_.get(), Raw(out), &written, Raw(in.data()),
                                         static_cast<int>(in.size())) == 1,
          "AES-GCM");
}

void Gcm::Seal(Nonce nonce, Bytes associated, Bytes first, Bytes second, std::byte* out) {
  Begin(nonce, associated, /*sealing=*/true);
  Process(first, out);
  Process(second, out + first.size());
  unsigned char* const tag = Raw(out + first.size() + second.size());
  OSSL_PARAM wanted[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, kTagBytes),
                         OSSL_PARAM_END};
  int written = 0;
  Require(EVP_EncryptFinal_ex(context_.get(), tag, &written) == 1 &&
              EVP_CIPHER_CTX_get_params(context_.get(), wanted) == 1,
          "AES-GCM");
}

bool Gcm::Open(Nonce nonce, Bytes associated, Bytes sealed, std::byte* out) {
  Begin(nonce, associated, /*sealing=*/false);
  std::byte* const tag = const_cast<std::byte*>(sealed.last(kTagBytes).data());
  const OSSL_PARAM given[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, kTagBytes),
                              OSSL_PARAM_END};
  Require(EVP_CIPHER_CTX_set_params(context_.get(), given) == 1, "AES-GCM");
  Process(sealed.first(sealed.size() - kTagBytes), out);
  unsigned char none = 0;
  int written = 0;
  return EVP_DecryptFinal_ex(context_.get(), &none, &written) == 1;
}

}  // namespace flit::internal::security
