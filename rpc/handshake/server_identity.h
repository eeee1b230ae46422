#pragma once

#include <cstdint>
#include <string>

namespace flit::internal {

// Marks the tokens of an endpoint with keys with its host's name and its address. Only an endpoint
// that has taken over both can know that a session which it does not have is gone.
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
