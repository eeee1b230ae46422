// Caches the expanded AES keys of an endpoint's sessions. Each takes a kilobyte, which is too much
// to keep for a million.
#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "flit/rpc/security/ipsec_gcm.h"

namespace flit::internal::security {

// It grows up to its capacity. Past that it replaces keys at random, and only now and then, so that
// sessions which take turns lose speed gradually rather than all at once.
class GcmCache {
 public:
  enum class Library : uint8_t { kOpenSsl, kQuickest };

  // Names a key, and remembers where the cache last had it.
  struct Ticket {
    uint64_t serial = 0;
    uint32_t place = 0;
  };

  explicit GcmCache(Library library = Library::kQuickest, uint32_t capacity = 16'384);
  GcmCache(const GcmCache&) = delete;
  GcmCache& operator=(const GcmCache&) = delete;
  ~GcmCache();

  bool uses_openssl() const { return !uses_ipsec_; }

  Ticket NewTicket() { return {++last_serial_}; }

  // The result is valid until the next call.
  AnyGcm& For(Ticket& ticket, const Secret& key) {
    if (entries_[ticket.place].serial != ticket.serial) [[unlikely]]
      Expand(ticket, key);
    return *entries_[ticket.place].gcm;
  }

  void Prefetch(const Ticket& ticket) const {
    if (uses_ipsec_ && entries_.size() > kKeysInCpuCache)
      PrefetchIpsecGcm(entries_[ticket.place].gcm.get());
  }

  // Wipes the key.
  void Forget(const Ticket& ticket);

 private:
  static constexpr size_t kKeysInCpuCache = 256;

  struct Entry {
    uint64_t serial = 0;
    std::unique_ptr<AnyGcm> gcm;
  };

  void Expand(Ticket& ticket, const Secret& key);
  uint32_t ChoosePlace();

  const uint32_t capacity_;
  const bool uses_ipsec_;
  std::vector<Entry> entries_;  // The first takes the keys that get no place of their own.
  std::vector<uint32_t> free_places_;
  uint64_t last_serial_ = 0;
  std::minstd_rand dice_;
};

}  // namespace flit::internal::security
