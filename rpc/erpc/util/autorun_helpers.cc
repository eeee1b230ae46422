// Finds a process's address in the file that eRPC's launch scripts use.
#include "util/autorun_helpers.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/settings.h"
#include "flit/rpc/erpc/uri.h"

namespace erpc {
namespace {

using internal::Throw;
using internal::Uri;

Uri ParseOrThrow(const std::string& text) {
  const std::optional<Uri> uri = Uri::Parse(text);
  if (!uri) Throw("a URI must be host:port, not '" + text + "'");
  return *uri;
}

std::optional<Uri> ParseProcessLine(const std::string& line) {
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
  uint32_t numa_node = 0;
  if (words.size() != 3 || !absl::SimpleAtoi(words[2], &numa_node)) return std::nullopt;
  return Uri::Parse(words[0] + ":" + words[1]);
}

Uri UriOfProcess(size_t process) {
  const std::string file =
      internal::TextSetting("FLIT_ERPC_PROCESS_FILE", "../eRPC/scripts/autorun_process_file");
  const std::string line = get_line_n(file, process);
  const std::optional<Uri> uri = ParseProcessLine(line);
  if (!uri) Throw(absl::StrCat(file, " has '", line, "' where 'host port numa_node' belongs"));
  return *uri;
}

}  // namespace

std::vector<std::string> split(const std::string& input, char delimiter) {
  std::vector<std::string> pieces = absl::StrSplit(input, delimiter);
  if (!pieces.empty() && pieces.back().empty()) pieces.pop_back();
  return pieces;
}

std::string get_line_n(const std::string& filename, size_t n) {
  std::ifstream file(filename);
  if (!file) Throw("cannot open " + filename);
  std::string line;
  for (size_t i = 0; i <= n; ++i) {
    if (!std::getline(file, line)) Throw(absl::StrCat(filename, " has no line ", n, ", from 0"));
  }
  return line;
}

bool is_valid_uri(const std::string& uri) { return Uri::Parse(uri).has_value(); }

void split_uri(const std::string& uri, std::string& hostname, uint16_t& udp_port) {
  const Uri parts = ParseOrThrow(uri);
  hostname = parts.host;
  udp_port = parts.port;
}

std::string extract_hostname_from_uri(const std::string& uri) { return ParseOrThrow(uri).host; }
uint16_t extract_udp_port_from_uri(const std::string& uri) { return ParseOrThrow(uri).port; }

bool is_valid_process_line(const std::string& line) { return ParseProcessLine(line).has_value(); }
std::string get_hostname_for_process(size_t process_i) { return UriOfProcess(process_i).host; }
std::string get_uri_for_process(size_t process_i) { return UriOfProcess(process_i).ToString(); }

std::string get_udp_port_for_process(size_t process_i) {
  return std::to_string(UriOfProcess(process_i).port);
}

}  // namespace erpc
