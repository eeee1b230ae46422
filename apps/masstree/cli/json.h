#pragma once

#include <string>
#include <string_view>

namespace flit::masstree::cli {

// "name":"bytes", or "name_base64":"..." for bytes that are not UTF-8, which JSON cannot hold.
std::string JsonMember(const std::string& name, std::string_view bytes);

}  // namespace flit::masstree::cli
