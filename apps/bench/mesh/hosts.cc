#include "flit/apps/bench/mesh/hosts.h"

#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "flit/apps/cli/text_lines.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr const char* kSpaces = " \t";
constexpr size_t kLongestLine = 1024;  // Not counting a comment.

// `settings` is what follows the address. Open MPI's max_slots means nothing here.
absl::StatusOr<uint64_t> ParseSlots(const std::string& settings) {
  const std::vector<std::string> words = absl::StrSplit(
      absl::StrReplaceAll(settings, {{"=", " = "}}), absl::ByAnyChar(kSpaces), absl::SkipEmpty());
  uint64_t slots = 1;
  for (size_t i = 0; i < words.size(); i += 3) {
    const bool is_known = words[i] == "slots" || words[i] == "max_slots" || words[i] == "max-slots";
    if (!is_known || i + 2 >= words.size() || words[i + 1] != "=") {
      return absl::InvalidArgumentError(absl::StrCat("expected only slots=N after the host, not \"",
                                                     absl::CHexEscape(settings), "\""));
    }
    const absl::StatusOr<uint64_t> number = apps::ParseCount(words[i + 2]);
    if (!number.ok() || *number == 0) {
      return absl::InvalidArgumentError(words[i] + " must be a whole number, 1 or more");
    }
    if (words[i] == "slots") slots = *number;
  }
  return slots;
}

class HostList {
 public:
  explicit HostList(uint16_t first_port) : first_port_(first_port) {}

  absl::Status Add(const std::string& line, size_t number) {
    if (line.size() > kLongestLine) return absl::InvalidArgumentError("it is too long for a host");
    const std::string word = line.substr(0, line.find_first_of(kSpaces));
    const bool has_port = word.find(':') != std::string::npos && !word.ends_with(']');
    absl::StatusOr<internal::HostPort> address =
        internal::ParsePeerAddress(has_port ? word : absl::StrCat(word, ":", first_port_));
    if (!address.ok()) return address.status();
    const absl::StatusOr<uint64_t> slots =
        ParseSlots(std::string(absl::StripAsciiWhitespace(line.substr(word.size()))));
    if (!slots.ok()) return slots.status();
    if (*slots > kMostRanks - ranks_.size()) {
      return absl::InvalidArgumentError(absl::StrCat("a mesh has at most ", kMostRanks, " ranks"));
    }

    // An interface's name, after the %, is not a host's and keeps its case.
    if (address->host.find('%') == std::string::npos) absl::AsciiStrToLower(&address->host);
    uint64_t first = address->port;
    if (!has_port)
      first += std::exchange(unnumbered_[address->host], unnumbered_[address->host] + *slots);
    if (first + *slots - 1 > UINT16_MAX) {
      return absl::InvalidArgumentError("its ports would go past 65535");
    }
    for (uint64_t port = first; port < first + *slots; ++port) {
      ranks_.push_back({address->host, static_cast<uint16_t>(port)});
      const auto [seen, is_new] = lines_.emplace(FormatHostPort(ranks_.back()), number);
      if (!is_new) {
        return absl::InvalidArgumentError(
            absl::StrCat(seen->first, " is already on line ", seen->second));
      }
    }
    return absl::OkStatus();
  }

  std::vector<internal::HostPort> Take() && { return std::move(ranks_); }

 private:
  uint16_t first_port_;
  std::vector<internal::HostPort> ranks_;
  std::map<std::string, uint64_t> unnumbered_;  // For each host, its ranks that were given no port.
  std::map<std::string, size_t> lines_;         // The line on which each address appeared.
};

}  // namespace

absl::StatusOr<std::vector<internal::HostPort>> ParseHosts(std::string_view text,
                                                           uint16_t first_port) {
  const absl::StatusOr<std::vector<apps::TextLine>> lines = apps::SplitTextLines(text);
  if (!lines.ok()) return lines.status();
  HostList hosts(first_port);
  for (const apps::TextLine& line : *lines) {
    if (const absl::Status status = hosts.Add(line.text, line.number); !status.ok()) {
      return apps::WithContext(absl::StrCat("line ", line.number), status);
    }
  }
  std::vector<internal::HostPort> ranks = std::move(hosts).Take();
  if (ranks.size() >= 2) return ranks;
  return absl::InvalidArgumentError(
      absl::StrCat("a mesh needs at least 2 ranks, and this lists ", ranks.size()));
}

}  // namespace flit::bench
