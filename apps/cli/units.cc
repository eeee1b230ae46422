#include "flit/apps/cli/units.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "absl/strings/str_cat.h"

namespace flit::apps {
namespace {

struct Unit {
  const char* name;
  uint64_t factor;
};

// Largest first, for formatting.
constexpr Unit kSizeUnits[] = {
    {"GiB", 1 << 30}, {"GB", 1'000'000'000}, {"MiB", 1 << 20}, {"MB", 1'000'000},
    {"KiB", 1 << 10}, {"KB", 1'000},         {"", 1},          {"B", 1}};
constexpr Unit kTimeUnits[] = {
    {"h", 3'600'000'000'000}, {"m", 60'000'000'000}, {"s", 1'000'000'000},
    {"ms", 1'000'000},        {"us", 1'000},         {"ns", 1}};
constexpr Unit kNoUnit[] = {{"", 1}};

struct Quantity {
  std::span<const Unit> units;
  uint64_t largest;
  const char* expected;
  const char* fractional;
};

absl::Status Refuse(std::string_view text, std::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("'", std::string(text), "' ", std::string(why)));
}

// Integer arithmetic throughout, because a double would round large sizes.
absl::StatusOr<uint64_t> Parse(std::string_view text, const Quantity& quantity) {
  if (text.starts_with('-')) return Refuse(text, "is negative");
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string name(text.substr(number.size()));
  // "Mb" could mean bits, so only the K may be written in either case.
  const auto unit = std::ranges::find_if(quantity.units, [&](const Unit& candidate) {
    return name == candidate.name || (name == "kB" && std::string_view("KB") == candidate.name);
  });
  if (unit == quantity.units.end() || number.empty() || number == "." ||
      std::ranges::count(number, '.') > 1) {
    return Refuse(text, absl::StrCat("is not ", quantity.expected));
  }

  constexpr __uint128_t kMostDigits = __uint128_t{1} << 80;  // Leaves room for any unit's factor.
  __uint128_t digits = 0;
  __uint128_t divisor = 1;
  bool past_point = false;
  for (const char c : number) {
    if (c == '.') {
      past_point = true;
      continue;
    }
    digits = digits * 10 + static_cast<unsigned>(c - '0');
    if (past_point) divisor *= 10;
    if (digits > kMostDigits || divisor > kMostDigits) {
      return Refuse(text, past_point ? "has too many digits" : "is too large");
    }
  }
  const __uint128_t scaled = digits * unit->factor;
  if (scaled / divisor > quantity.largest) return Refuse(text, "is too large");
  if (scaled % divisor != 0) return Refuse(text, quantity.fractional);
  return static_cast<uint64_t>(scaled / divisor);
}

std::string Format(uint64_t value, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(
      units, [&](const Unit& candidate) { return value % candidate.factor == 0; });
  return absl::StrCat(value / unit->factor, unit->name);
}

}  // namespace

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  return Parse(text, {kSizeUnits, UINT64_MAX, "a size such as 32, 4KiB or 8MB",
                      "is not a whole number of bytes"});
}

absl::StatusOr<Duration> ParseTime(std::string_view text) {
  // Half the range, so that adding the result to a clock reading cannot overflow.
  const absl::StatusOr<uint64_t> nanoseconds =
      Parse(text, {kTimeUnits, INT64_MAX / 2, "a time such as 500us, 10ms or 2s",
                   "is not a whole number of nanoseconds"});
  if (!nanoseconds.ok()) return nanoseconds.status();
  return Duration(*nanoseconds);
}

absl::StatusOr<uint64_t> ParseCount(std::string_view text) {
  return Parse(text, {kNoUnit, UINT64_MAX, "a whole number", "is not a whole number"});
}

absl::StatusOr<double> ParseProbability(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  const bool in_range = value >= 0 && value <= 1;  // False for NaN too.
  if (error != std::errc() || stop != end || !in_range) {
    return Refuse(text, "is not a probability from 0 to 1");
  }
  return value;
}

std::string FormatSize(uint64_t bytes) { return bytes == 0 ? "0" : Format(bytes, kSizeUnits); }

std::string FormatTime(Duration time) {
  return time == Duration::zero() ? "0s" : Format(static_cast<uint64_t>(time.count()), kTimeUnits);
}

}  // namespace flit::apps
