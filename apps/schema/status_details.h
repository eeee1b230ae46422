// Turns a status's payloads into a list of details, as gRPC has them, and back.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace flit::apps {

struct StatusDetail {
  std::string type_url;
  std::string value;
};

// A status has one payload for each URL, so a second of the same type gets "#2", and so on.
void AddDetail(absl::Status& status, const StatusDetail& detail);

// In the order of their types. It leaves out Flit's mark of "did not run".
std::vector<StatusDetail> DetailsOf(const absl::Status& status);

}  // namespace flit::apps
