#include "flit/rpc/erpc/uri.h"

#include <charconv>

namespace erpc::internal {

std::optional<Uri> Uri::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return std::nullopt;
  Uri uri = {.host = std::string(text.substr(0, colon))};
  const bool bracketed = uri.host.starts_with('[') && uri.host.ends_with(']');
  if (uri.host.find_first_of(bracketed ? " \t\n" : " \t\n:[]") != std::string::npos) {
    return std::nullopt;
  }
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, uri.port);
  if (error != std::errc() || stop != end) return std::nullopt;
  return uri;
}

}  // namespace erpc::internal
