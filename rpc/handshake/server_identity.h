// Stamps session tokens with a hash of the host's name and address, for an endpoint with keys. Only
// an endpoint with the same stamp can know that a session which it lacks is gone.
#pragma once

#include <cstdint>
#include <string>

namespace flit::internal {

class ServerIdentity {
 public:
  explicit ServerIdentity(const std::string& local_address);

  uint64_t MarkToken(uint64_t token) const { return (token & ~kMarkBits) | mark_; }
  bool IssuedToken(uint64_t token) const { return (token & kMarkBits) == mark_; }

 private:
  static constexpr uint64_t kMarkBits = 0xFF'FFFF;

  uint64_t mark_;
};

}  // namespace flit::internal
