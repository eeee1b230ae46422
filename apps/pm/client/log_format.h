// The log as it is stored, which docs/services/pm-formats.md describes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace flit::pm::internal {

inline constexpr uint64_t kLogMagic = 0x474F'4C50'5449'4C46;  // "FLITPLOG"
inline constexpr size_t kLogHeaderBytes = 64;
inline constexpr size_t kHeadOffset = 32;
inline constexpr size_t kTailOffset = 40;
inline constexpr size_t kRecordHeaderBytes = 8;

struct LogHeader {
  uint64_t capacity = 0;
  uint64_t head = 0;
  uint64_t tail = 0;
};

// The header of an empty log. Its magic number must be stored last.
std::string NewLogHeader(uint64_t capacity);
// Whether `bytes` are zeros, or what a crash may have left of storing NewLogHeader.
bool IsUnfinishedLogHeader(std::string_view bytes, uint64_t capacity);
absl::StatusOr<LogHeader> ParseLogHeader(std::string_view bytes);

// Encodes the head or the tail with its own checksum in one word, so that one atomic write moves
// it.
uint64_t PositionWord(uint64_t position);

inline uint64_t RecordSpace(uint64_t length) { return kRecordHeaderBytes + (length + 7) / 8 * 8; }
void AppendRecord(uint64_t position, std::string_view record, std::string& output);
// The length field of the record at the start of `bytes`, which must hold at least its header.
uint32_t ClaimedLength(std::string_view bytes);
// That record, if it is all there, intact, and was written for `position`.
std::optional<std::string_view> ParseRecord(uint64_t position, std::string_view bytes);

}  // namespace flit::pm::internal
