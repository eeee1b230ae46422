#include "flit/rpc/protobuf/plugin/keywords.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace flit::plugin {
namespace {

constexpr std::string_view kOlderKeywords =
    " NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "const const_cast constexpr continue decltype default delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast return short signed sizeof static static_assert static_cast struct switch "
    "template this thread_local throw true try typedef typeid typename union unsigned using "
    "virtual void volatile wchar_t while xor xor_eq ";

// Protobuf's code has no use of its own for these, so wherever one appears it is a name.
constexpr std::string_view kNewerKeywords =
    " char8_t char16_t char32_t co_await co_return co_yield concept consteval constinit requires ";

bool Lists(std::string_view list, std::string_view word) {
  return list.find(' ' + std::string(word) + ' ') != std::string_view::npos;
}

bool IsWordCharacter(char character) { return absl::ascii_isalnum(character) || character == '_'; }

// The length of the word, comment, literal or other character with which `code` starts.
size_t TokenLength(std::string_view code) {
  if (IsWordCharacter(code[0]))
    return std::ranges::find_if_not(code, IsWordCharacter) - code.begin();
  if (code.starts_with("//")) return std::min(code.find('\n'), code.size());
  if (code[0] != '"' && code[0] != '\'') return 1;
  size_t end = 1;
  while (end < code.size() && code[end] != code[0] && code[end] != '\n') {
    end += code[end] == '\\' ? 2 : 1;
  }
  return std::min(end + 1, code.size());
}

bool NamesNamespace(std::string_view before, std::string_view after) {
  return (before.ends_with("::") && after.starts_with("::")) ||
         (before.ends_with("namespace ") && after.starts_with(" {"));
}

}  // namespace

bool IsKeyword(std::string_view word) {
  return Lists(kOlderKeywords, word) || Lists(kNewerKeywords, word);
}

std::string RepairKeywords(std::string_view code) {
  std::string repaired;
  while (!code.empty()) {
    const std::string_view token = code.substr(0, TokenLength(code));
    code.remove_prefix(token.size());
    const bool is_keyword_name =
        IsWordCharacter(token[0]) &&
        (NamesNamespace(repaired, code) ? IsKeyword(token) : Lists(kNewerKeywords, token));
    repaired += token;
    if (is_keyword_name) repaired += '_';
  }
  return repaired;
}

}  // namespace flit::plugin
