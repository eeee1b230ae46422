// How the eRPC layer reports errors: by exception, by warning or by a negative errno value.
#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace erpc::internal {

// Throws std::runtime_error, as eRPC's programs expect. Nothing else in Flit throws.
[[noreturn]] void Throw(std::string_view message);
void ThrowIfError(const absl::Status& status, std::string_view context);

// Writes a line to stderr, up to ten in a second from each thread.
void Warn(std::string_view message);

// Warns, and gives `error` negated.
int Refuse(int error, std::string_view message);

}  // namespace erpc::internal
