// Metadata: named values that travel beside a request, a reply or a stream's messages.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace flit {

// The most that Metadata::bytes() may be in one direction. A status's payloads have the same limit.
inline constexpr size_t kMaxMetadataBytes = size_t{16} << 10;

// An ordered list, in which a key may repeat. Keys are made of letters, digits, '_', '-' and '.',
// and are kept in lower case. Values are any bytes.
class Metadata {
 public:
  struct Entry {
    std::string key;
    std::string value;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  Metadata() = default;
  Metadata(std::initializer_list<Entry> entries);

  void Add(std::string_view key, std::string_view value);
  void Add(const Metadata& more);
  // Replaces all values of the key.
  void Set(std::string_view key, std::string_view value);
  void Remove(std::string_view key);

  // The key's first value. The views last until the metadata changes.
  std::optional<std::string_view> Get(std::string_view key) const;
  std::vector<std::string_view> GetAll(std::string_view key) const;

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

  // The size on the wire: keys, values, and four bytes for each entry.
  size_t bytes() const;
  // INVALID_ARGUMENT, with the cause, if it cannot be sent: a bad key, or too many bytes.
  absl::Status Check() const;

  friend bool operator==(const Metadata&, const Metadata&) = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace flit
