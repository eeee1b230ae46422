// Prints what comes back from a call, in a form that cannot steer a terminal.
#pragma once

#include <string_view>

#include "flit/apps/shell/types.h"
#include "flit/rpc/context/metadata.h"

namespace flit::apps::shell {

// Writes one line of JSON. A message that has no such form is written as {"@bytes": BASE64}, and
// is an error.
absl::Status EmitAsJson(Types& types, const pb::Descriptor& type, std::string_view bytes,
                        bool with_defaults);

// Writes the bytes as they are, unless standard output is a terminal.
absl::Status EmitRaw(std::string_view bytes);

// These write a line to stderr for each entry or payload.
void PrintMetadata(const Metadata& metadata);
void PrintDetails(Types& types, const absl::Status& status);

}  // namespace flit::apps::shell
