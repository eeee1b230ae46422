#include "flit/apps/cli/escapes.h"

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace flit::apps {
namespace {

constexpr std::string_view kNamedBytes = "\t\n\r\\\"";
constexpr std::string_view kNames = "tnr\\\"";

}  // namespace

bool IsUtf8(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

bool IsPrintable(std::string_view bytes) {
  const auto is_control = [](char c) { return c != '\t' && absl::ascii_iscntrl(c); };
  return std::ranges::none_of(bytes, is_control) && IsUtf8(bytes);
}

std::string Quote(std::string_view bytes) {
  const bool is_text = IsUtf8(bytes);
  std::string text = "\"";
  for (const char c : bytes) {
    if (const size_t named = kNamedBytes.find(c); named != std::string_view::npos) {
      text += {'\\', kNames[named]};
    } else if (absl::ascii_iscntrl(c) || (!is_text && !absl::ascii_isascii(c))) {
      absl::StrAppend(&text, "\\x", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    } else {
      text += c;
    }
  }
  text += '"';
  return text;
}

absl::StatusOr<std::string> Unescape(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    size_t length = 1;
    uint8_t byte = text[0];
    if (byte == '\\') {
      const size_t named = text.size() < 2 ? std::string_view::npos : kNames.find(text[1]);
      if (named != std::string_view::npos) {
        length = 2;
        byte = kNamedBytes[named];
      } else if (text.size() >= 4 && text[1] == 'x' &&
                 std::from_chars(&text[2], text.data() + 4, byte, 16).ptr == text.data() + 4) {
        length = 4;
      } else {
        return absl::InvalidArgumentError(
            R"(a backslash must start one of \t, \n, \r, \\, \" and \xHH)");
      }
    }
    bytes += static_cast<char>(byte);
    text.remove_prefix(length);
  }
  return bytes;
}

std::string JsonMember(const std::string& name, std::string_view bytes) {
  if (IsUtf8(bytes)) return absl::StrCat("\"", name, "\":", nlohmann::json(bytes).dump());
  return absl::StrCat("\"", name, "_base64\":\"", absl::Base64Escape(std::string(bytes)), "\"");
}

}  // namespace flit::apps
