// The Unix sockets over which a client hands its server a Segment. Afterwards a byte on one wakes
// the other end, and its closing tells of that end's death. Their names are abstract, so they are
// seen only within the network namespace, and leave no file.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "flit/base/descriptor.h"
#include "flit/transport/near_paths.h"

namespace flit::internal::shm {

// The client's only message, which comes with the segment's file.
struct Introduction {
  uint64_t secret = 0;
  std::array<char, 120> address = {};  // The client's "host:port", padded with zeros.
};

// Invalid if the system refuses.
UniqueFd Listen(const NearOffer::Id& id);

// These two give an invalid socket and a reason, unless the peer is a process of the same user, and
// this process has descriptors to spare.
struct Connection {
  UniqueFd socket;
  const char* why_not = nullptr;
};
Connection Connect(const NearOffer::Id& id);
// Nullopt if nobody is calling. If `must_wait` is set, somebody may be, but cannot be taken yet.
std::optional<Connection> AcceptCaller(const UniqueFd& listener, bool& must_wait);

// False if "host:port" is not a numeric address of this network namespace.
bool IsOwnAddress(const std::string& address);

bool SendIntroduction(const UniqueFd& socket, const Introduction& introduction,
                      const UniqueFd& file);
// Nullopt if it has yet to come. An invalid file if anything else has.
std::optional<UniqueFd> ReceiveIntroduction(const UniqueFd& socket, Introduction& introduction);

// Returns false if the system was short of memory, so that the peer still sleeps.
bool RingDoorbell(const UniqueFd& socket);
// Reads some of the bytes that have woken this end. Returns false if the peer has closed.
bool AnswerDoorbell(const UniqueFd& socket);

}  // namespace flit::internal::shm
