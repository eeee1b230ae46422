#include "flit/apps/cli/text_lines.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace flit::apps {

absl::StatusOr<std::vector<TextLine>> SplitTextLines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("it is not plain text; save it as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string unix_text =
      absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<TextLine> lines;
  size_t number = 0;
  for (const auto whole : absl::StrSplit(unix_text, '\n')) {
    ++number;
    const auto said = absl::StripAsciiWhitespace(whole.substr(0, whole.find('#')));
    if (!said.empty()) lines.push_back({number, std::string(said)});
  }
  return lines;
}

}  // namespace flit::apps
