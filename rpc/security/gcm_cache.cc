#include "flit/rpc/security/gcm_cache.h"

#include <atomic>
#include <cstdlib>

namespace flit::internal::security {
namespace {

// The IPsec library stores to one global error number in every call. Many threads would queue for
// that cache line, so a process's further endpoints use OpenSSL, which shares nothing.
constexpr int kMostIpsecEndpoints = 8;
std::atomic<int> ipsec_endpoints = 0;

constexpr uint32_t kMissesPerReplacement = 8;

bool ClaimIpsec() {
  if (std::getenv("FLIT_OPENSSL_ONLY") != nullptr || !HasIpsecGcm()) return false;
  if (++ipsec_endpoints <= kMostIpsecEndpoints) return true;
  --ipsec_endpoints;
  return false;
}

}  // namespace

GcmCache::GcmCache(Library library, uint32_t capacity)
    : capacity_(capacity),
      uses_ipsec_(library == Library::kQuickest && ClaimIpsec()),
      entries_(1) {}

GcmCache::~GcmCache() {
  if (uses_ipsec_) --ipsec_endpoints;
}

void GcmCache::Forget(const Ticket& ticket) {
  if (entries_[ticket.place].serial != ticket.serial) return;
  entries_[ticket.place] = {};
  if (ticket.place != 0) free_places_.push_back(ticket.place);
}

void GcmCache::Expand(Ticket& ticket, const Secret& key) {
  ticket.place = ChoosePlace();
  Entry& entry = entries_[ticket.place];
  if (entry.gcm == nullptr) entry.gcm = uses_ipsec_ ? NewIpsecGcm() : std::make_unique<Gcm>();
  entry.gcm->SetKey(key);
  entry.serial = ticket.serial;
}

uint32_t GcmCache::ChoosePlace() {
  if (!free_places_.empty()) {
    const uint32_t place = free_places_.back();
    free_places_.pop_back();
    return place;
  }
  if (entries_.size() < capacity_) {
    entries_.emplace_back();
    return entries_.size() - 1;
  }
  const uint32_t place = dice_() % (capacity_ * kMissesPerReplacement);
  return place < capacity_ ? place : 0;
}

}  // namespace flit::internal::security
