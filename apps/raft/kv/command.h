// What clients send and the log holds, as docs/services/raft-formats.md describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace flit::raft {

inline constexpr size_t kMaxKeyBytes = 4096;
inline constexpr size_t kMaxValueBytes = 1 << 20;

// How many writes of one session may be under way. Each uses a lane, which remembers its latest
// write.
inline constexpr size_t kLanes = 256;

enum class Verb : uint8_t {
  kOpenSession = 0,
  kPut = 1,
  kDelete = 2,
  kSwap = 3,    // If the value is `expected`.
  kCreate = 4,  // If the key is absent.
};

enum class Outcome : uint8_t {
  kDone = 0,
  kAbsent = 1,
  kMismatch = 2,
  kSessionExpired = 3,  // Not applied this time.
  kSuperseded = 4,      // Its client has given up on it, and used the lane again.
  // These come from a server, and never from the store.
  kNotLeader = 5,
  kUncommitted = 6,  // It may yet be committed, as by the next leader. Ask again.
  kBusy = 7,
  kFull = 8,  // Not applied this time. A message follows.
};

struct Command {
  Verb verb = Verb::kPut;
  uint64_t session = 0;  // For kOpenSession, a random number.
  uint8_t lane = 0;
  uint64_t sequence = 0;  // From 1. For kOpenSession, the leader puts its limit on sessions here.
  std::string_view key;
  std::string_view value;
  std::string_view expected;
};

std::string Encode(const Command& command);
// Replaces those three fields of an encoded command.
void Restamp(std::string& encoded, uint64_t session, uint8_t lane, uint64_t sequence);
// The result refers to `bytes`.
std::optional<Command> ParseCommand(std::string_view bytes);

absl::Status CheckSizes(const Command& command);

}  // namespace flit::raft
