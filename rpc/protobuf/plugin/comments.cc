#include "flit/rpc/protobuf/plugin/comments.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace flit::plugin {

std::string AsComment(std::string_view text, std::string_view indent) {
  std::string comment;
  while (!text.empty()) {
    std::string line(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    // A compiler takes a carriage return for the end of the line.
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    // GCC warns of these marks of writing direction, when they are unpaired.
    absl::StrReplaceAll({{"\u202A", ""},
                         {"\u202B", ""},
                         {"\u202C", ""},
                         {"\u202D", ""},
                         {"\u202E", ""},
                         {"\u2066", ""},
                         {"\u2067", ""},
                         {"\u2068", ""},
                         {"\u2069", ""}},
                        &line);
    absl::StripTrailingAsciiWhitespace(&line);
    // A backslash, or the trigraph for one, would join the next line to this.
    if (line.ends_with('\\') || line.ends_with("?\?/")) line += " //";
    comment.append(indent).append("//").append(line).append("\n");
  }
  return comment;
}

}  // namespace flit::plugin
