#include "flit/rpc/handshake/server_identity.h"

#include <unistd.h>

#include <array>
#include <bit>

#include "flit/rpc/handshake/siphash.h"

namespace flit::internal {

ServerIdentity::ServerIdentity(const std::string& local_address) {
  std::array<char, 512> name{};
  gethostname(name.data(), name.size() / 2);
  local_address.copy(&name[name.size() / 2], name.size() / 2);
  mark_ = SipHash({}, std::bit_cast<std::array<uint64_t, 64>>(name)) & kMarkBits;
}

}  // namespace flit::internal
