#include "flit/rpc/runtime/unseal.h"

namespace flit::internal {
namespace {

using wire::PacketType;

bool NeedsNoSeal(const wire::Header& header) {
  return header.type == PacketType::kHello || header.type == PacketType::kCookie ||
         header.type == PacketType::kWelcome || header.type == PacketType::kRefuse ||
         header.type == PacketType::kChallenge ||
         (header.type == PacketType::kReset && (header.flags & wire::kSealed) == 0);
}

bool Drop(uint64_t& counter) {
  ++counter;
  return false;
}

}  // namespace

bool Unseal(RxPacket& received, Rail& rail, DropStats& drops, SessionTable& server,
            Client& client) {
  // Writing is safe: every transport receives into its own memory, and gives each packet out once.
  const std::span bytes(const_cast<std::byte*>(received.bytes.data()), received.bytes.size());
  if (bytes.size() < sizeof(wire::Header)) return Drop(drops.malformed);
  const auto header = wire::Load<wire::Header>(bytes.data());
  if (NeedsNoSeal(header)) return true;
  if (header.magic != wire::kMagic || header.version != wire::kVersion)
    return Drop(drops.malformed);
  if (bytes.size() < wire::HeaderBytes(header.type) + wire::kTagBytes) {
    return Drop(drops.unauthenticated);
  }

  if (header.type == PacketType::kClientData || header.type == PacketType::kClientClose) {
    const ServerSession* session = server.Find(header.session, header.token);
    if (session == nullptr && header.type == PacketType::kClientData) {
      server.Reset(wire::Load<wire::ClientHeader>(bytes.data()), {rail, received.from});
      return false;
    }
    if (session == nullptr) return Drop(drops.unknown_session);
    if (!session->cipher()->Open(bytes)) return Drop(drops.unauthenticated);
  } else {
    ClientSession* session = client.SessionAt(header.session);
    PacketCipher* cipher = session == nullptr ? nullptr : session->CipherFor(header.token);
    if (cipher == nullptr) return Drop(drops.unknown_session);
    if (!cipher->Open(bytes)) return Drop(drops.unauthenticated);
  }
  received.bytes = bytes.first(bytes.size() - wire::kTagBytes);
  return true;
}

}  // namespace flit::internal
