// Caches the expanded AES keys of an endpoint's busy sessions. Each takes a kilobyte, which is too
// much to keep for idle ones.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "flit/rpc/security/primitives.h"

namespace flit::internal::security {

class GcmCache {
 public:
  // Names a key for as long as it is in use.
  uint64_t NewSerial() { return ++last_serial_; }

  Gcm& For(uint64_t serial, const Secret& key) {
    Entry& entry = entries_[serial % entries_.size()];
    if (entry.serial != serial) [[unlikely]] {
      if (!entry.gcm) entry.gcm.emplace();
      entry.gcm->SetKey(key);
      entry.serial = serial;
    }
    return *entry.gcm;
  }

  void Forget(uint64_t serial) {
    if (Entry& entry = entries_[serial % entries_.size()]; entry.serial == serial) entry = {};
  }

 private:
  struct Entry {
    uint64_t serial = 0;
    std::optional<Gcm> gcm;
  };

  std::array<Entry, 1024> entries_;
  uint64_t last_serial_ = 0;
};

}  // namespace flit::internal::security
