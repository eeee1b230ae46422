// Prints a command's results as text or JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace flit::apps {

// A command's results, in the order given. A dotted key such as "floor.gbps" is a member of a
// nested object in JSON.
class Report {
 public:
  using Value = std::variant<uint64_t, double, std::string>;

  struct Entry {
    std::string key;
    Value value;
  };

  // Reads what ToJson() wrote, such as the report of a child process.
  static absl::StatusOr<Report> FromJson(std::string_view json);

  // Replaces any earlier value. A number that is not finite is left out, as JSON has none.
  void Set(std::string key, Value value);
  // Adds all of `other`, under "`key`.".
  void Nest(const std::string& key, const Report& other);

  // Null if there is no such key, or its value is of another kind. A count is also a number.
  std::optional<uint64_t> Count(std::string_view key) const;
  std::optional<double> Number(std::string_view key) const;
  std::optional<std::string> Text(std::string_view key) const;

  const std::vector<Entry>& entries() const { return entries_; }

  // One object on one line. Bytes that are not UTF-8 become U+FFFD.
  std::string ToJson() const;
  // The same, with `list` as a last member named `key`.
  std::string ToJsonWith(const std::string& key, const std::vector<Report>& list) const;
  // A key and its value on each line.
  std::string ToText() const;
  // Writes either form to stdout.
  void Print(bool json) const;

 private:
  template <typename T>
  std::optional<T> Find(std::string_view key) const;

  std::vector<Entry> entries_;
};

// About four significant digits, and never an exponent.
std::string FormatNumber(double value);

}  // namespace flit::apps
