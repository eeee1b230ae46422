#include "flit/rpc/context/parent.h"

#include <utility>

namespace flit::internal {

Lineage::Lineage(Instant ends, std::stop_token token, const Metadata& of_parent)
    : deadline(ends), cancelled(std::move(token)) {
  for (const auto& [key, value] : of_parent) {
    if (IsTraceKey(key)) trace.Add(key, value);
  }
}

}  // namespace flit::internal
