// A message of the UDP exchange, in which each side tells the other its queue pair.
// docs/verbs.md has the layout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "flit/transport/verbs/device/queue_address.h"

namespace flit::internal::verbs {

struct Introduction {
  static constexpr uint8_t kVersion = 1;
  // No version's question is shorter, so an answer is never larger than its question.
  static constexpr size_t kBytes = 48;
  enum class Kind : uint8_t { kQuestion = 1, kAnswer = 2 };

  // Returns nullopt if `bytes` are malformed. If the version is not ours, only the first three
  // fields are read.
  static std::optional<Introduction> Parse(std::span<const uint8_t> bytes);
  std::array<uint8_t, kBytes> Serialize() const;

  friend bool operator==(const Introduction&, const Introduction&) = default;

  uint8_t version = kVersion;
  Kind kind = Kind::kQuestion;
  uint64_t nonce = 0;  // An answer repeats its question's.
  LinkLayer link_layer = LinkLayer::kEthernet;
  QueueAddress sender;
};

}  // namespace flit::internal::verbs
