// Finds what Protobuf's JSON parser would silently change.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string_view>

#include "absl/status/status.h"

namespace flit::apps::shell {

// Refuses a field that is given under both of its names, and a list that is no flat list of values.
// Protobuf's parser must have accepted `json`.
absl::Status CheckJsonShape(const google::protobuf::Descriptor& type, std::string_view json);

}  // namespace flit::apps::shell
