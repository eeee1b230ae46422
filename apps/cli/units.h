// Parses and formats sizes, times, counts and probabilities.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/transport/time.h"

namespace flit::apps {

// Each parser takes the whole text or gives INVALID_ARGUMENT, quoting it and saying what is wrong.

// Bytes: "32", "4KiB", "1.5MB". KB, MB and GB are powers of 1000; KiB, MiB and GiB of 1024.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// "500us", "1.5s". The unit is required: ns, us, ms, s, m or h.
absl::StatusOr<Duration> ParseTime(std::string_view text);

// A whole decimal number.
absl::StatusOr<uint64_t> ParseCount(std::string_view text);

// A number from 0 to 1.
absl::StatusOr<double> ParseProbability(std::string_view text);

// The shortest exact form, which the matching parser reads back.
std::string FormatSize(uint64_t bytes);
std::string FormatTime(Duration time);

inline double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
inline double Microseconds(Duration time) { return static_cast<double>(time.count()) / 1e3; }

}  // namespace flit::apps
