#include "flit/apps/masstree/cli/json.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/masstree/cli/escapes.h"

namespace flit::masstree::cli {

std::string JsonMember(const std::string& name, std::string_view bytes) {
  if (IsUtf8(bytes)) return absl::StrCat("\"", name, "\":", nlohmann::json(bytes).dump());
  return absl::StrCat("\"", name, "_base64\":\"", absl::Base64Escape(std::string(bytes)), "\"");
}

}  // namespace flit::masstree::cli
