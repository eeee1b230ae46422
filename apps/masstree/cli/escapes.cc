#include "flit/apps/masstree/cli/escapes.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace flit::masstree::cli {
namespace {

constexpr std::string_view kNamedBytes = "\t\n\r\\\"";
constexpr std::string_view kNames = "tnr\\\"";

}  // namespace

bool IsUtf8(std::string_view bytes) {
  constexpr uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x1'0000};
  for (size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<uint8_t>(bytes[at++]);
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    uint32_t code = lead & (0x7FU >> length);
    for (int i = 1; i < length; ++i, ++at) {
      if (at == bytes.size() || (bytes[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (bytes[at] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < kLeastOfLength[length] || code > 0x10'FFFF || surrogate) return false;
  }
  return true;
}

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

}  // namespace flit::masstree::cli
