#include "flit/rpc/security/ipsec_gcm.h"

#if __has_include(<intel-ipsec-mb.h>)

#include <dlfcn.h>
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include <string>

#include "flit/base/processor.h"

namespace flit::internal::security {
namespace {

template <typename Function>
Function* Symbol(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// The library's table of functions for this processor, or null.
IMB_MGR* LoadManager() {
  // The table's layout differs between minor versions, though their file's name is the same.
  const std::string name = "libIPSec_MB.so." + std::to_string(IMB_VERSION_NUM >> 16);
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  auto* const version = Symbol<decltype(imb_get_version)>(library, "imb_get_version");
  if (version == nullptr || version() >> 8 != IMB_VERSION_NUM >> 8) return nullptr;
  IMB_MGR* const manager = Symbol<decltype(alloc_mb_mgr)>(library, "alloc_mb_mgr")(0);
  // Without AES instructions it would emulate them.
  if (manager != nullptr && (manager->features & IMB_CPUFLAGS_SSE) == IMB_CPUFLAGS_SSE) {
    Symbol<decltype(init_mb_mgr_auto)>(library, "init_mb_mgr_auto")(manager, nullptr);
    if (manager->imb_errno == 0) return manager;  // Its self-test has passed.
  }
  if (manager != nullptr) Symbol<decltype(free_mb_mgr)>(library, "free_mb_mgr")(manager);
  return nullptr;
}

const IMB_MGR* Manager() {
  static const IMB_MGR* const manager = LoadManager();
  return manager;
}

uint8_t* Octets(std::byte* bytes) { return reinterpret_cast<uint8_t*>(bytes); }
const uint8_t* Octets(Bytes bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

class IpsecGcm final : public AnyGcm {
 public:
  ~IpsecGcm() override { Wipe(&key_, sizeof(key_)); }

  void SetKey(const Secret& key) override { IMB_AES256_GCM_PRE(manager_, key.data(), &key_); }

  void Seal(Nonce nonce, Bytes associated, Bytes first, Bytes second, std::byte* out) override {
    const std::array iv = nonce.BigEndian();
    uint8_t* const tag = Octets(out + first.size() + second.size());
    gcm_context_data context;
    if (second.empty()) {
      IMB_AES256_GCM_ENC(manager_, &key_, &context, Octets(out), Octets(first), first.size(),
                         iv.data(), Octets(associated), associated.size(), tag, kTagBytes);
      return;
    }
    IMB_AES256_GCM_INIT(manager_, &key_, &context, iv.data(), Octets(associated),
                        associated.size());
    IMB_AES256_GCM_ENC_UPDATE(manager_, &key_, &context, Octets(out), Octets(first), first.size());
    IMB_AES256_GCM_ENC_UPDATE(manager_, &key_, &context, Octets(out + first.size()), Octets(second),
                              second.size());
    IMB_AES256_GCM_ENC_FINALIZE(manager_, &key_, &context, tag, kTagBytes);
  }

  bool Open(Nonce nonce, Bytes associated, Bytes sealed, std::byte* out) override {
    const std::array iv = nonce.BigEndian();
    const Bytes given = sealed.last(kTagBytes);
    // A call that the library refuses writes no tag, so start from one that cannot match.
    std::array<uint8_t, kTagBytes> tag;
    for (size_t i = 0; i < kTagBytes; ++i) tag[i] = ~Octets(given)[i];
    gcm_context_data context;
    IMB_AES256_GCM_DEC(manager_, &key_, &context, Octets(out), Octets(sealed),
                       sealed.size() - kTagBytes, iv.data(), Octets(associated), associated.size(),
                       tag.data(), kTagBytes);
    return CRYPTO_memcmp(tag.data(), given.data(), kTagBytes) == 0;
  }

 private:
  const IMB_MGR* const manager_ = Manager();
  alignas(64) gcm_key_data key_;
};

}  // namespace

bool HasIpsecGcm() { return Manager() != nullptr; }

std::unique_ptr<AnyGcm> NewIpsecGcm() { return std::make_unique<IpsecGcm>(); }

// The round keys come first, and the lowest powers of the hash key last.
void PrefetchIpsecGcm(const AnyGcm* gcm) {
  if (gcm == nullptr) return;
  PrefetchLines<5 * kCacheLine>(gcm);
  PrefetchLines<3 * kCacheLine>(reinterpret_cast<const std::byte*>(gcm) + sizeof(IpsecGcm) -
                                3 * kCacheLine);
}

}  // namespace flit::internal::security

#else

namespace flit::internal::security {

bool HasIpsecGcm() { return false; }

std::unique_ptr<AnyGcm> NewIpsecGcm() { return nullptr; }

void PrefetchIpsecGcm(const AnyGcm* /*gcm*/) {}

}  // namespace flit::internal::security

#endif
