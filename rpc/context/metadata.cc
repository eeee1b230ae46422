#include "flit/rpc/context/metadata.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace flit {
namespace {

bool HasKey(const Metadata::Entry& entry, std::string_view key) {
  return absl::EqualsIgnoreCase(entry.key, {key.data(), key.size()});
}

bool IsKeyCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.'; }

}  // namespace

Metadata::Metadata(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) Add(entry.key, entry.value);
}

void Metadata::Add(std::string_view key, std::string_view value) {
  Entry entry = {std::string(key), std::string(value)};
  absl::AsciiStrToLower(&entry.key);
  entries_.push_back(std::move(entry));
}

void Metadata::Add(const Metadata& more) {
  for (size_t i = 0, count = more.size(); i < count; ++i) entries_.push_back(more.entries_[i]);
}

// The arguments of these two may be views of an entry that goes.

void Metadata::Set(std::string_view key, std::string_view value) {
  const Entry entry = {std::string(key), std::string(value)};
  Remove(entry.key);
  Add(entry.key, entry.value);
}

void Metadata::Remove(std::string_view key) {
  std::erase_if(entries_,
                [key = std::string(key)](const Entry& entry) { return HasKey(entry, key); });
}

std::optional<std::string_view> Metadata::Get(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (HasKey(entry, key)) return entry.value;
  }
  return std::nullopt;
}

std::vector<std::string_view> Metadata::GetAll(std::string_view key) const {
  std::vector<std::string_view> values;
  for (const Entry& entry : entries_) {
    if (HasKey(entry, key)) values.emplace_back(entry.value);
  }
  return values;
}

size_t Metadata::bytes() const {
  size_t total = 0;
  for (const Entry& entry : entries_) total += 4 + entry.key.size() + entry.value.size();
  return total;
}

absl::Status Metadata::Check() const {
  constexpr size_t kLongestQuote = 100;
  if (bytes() > kMaxMetadataBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the metadata of ", bytes(), " bytes is past the limit of ", kMaxMetadataBytes));
  }
  for (const Entry& entry : entries_) {
    if (!entry.key.empty() && std::ranges::all_of(entry.key, IsKeyCharacter)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the metadata key \"", absl::CHexEscape(entry.key.substr(0, kLongestQuote)),
                     "\" must be one or more letters, digits, '_', '-' or '.'"));
  }
  return absl::OkStatus();
}

}  // namespace flit
