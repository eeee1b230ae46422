// Payloads for --verify. The contents depend on the call and on the position, so that bytes from
// another call, or from elsewhere in this one, show up as well as damaged ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace flit::bench {

void FillPayload(std::span<std::byte> payload, uint64_t call);

// Whether every byte is what FillPayload wrote for `call`.
bool IsPayloadOf(std::span<const std::byte> payload, uint64_t call);

// A payload's first bytes determine the rest, which lets a server check one without being told the
// call. The client then checks that those bytes were its own.
inline constexpr size_t kPayloadKeyBytes = 8;
bool MatchesItsKey(std::span<const std::byte> payload);

}  // namespace flit::bench
