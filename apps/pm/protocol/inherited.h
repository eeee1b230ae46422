// Keeps a child of fork() from destroying its parent's objects, whose files and RDMA queues it
// shares.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "flit/base/fork.h"

namespace flit::pm::internal {

inline const absl::Status& InheritedError() {
  static const absl::Status* const error = new absl::Status(absl::FailedPreconditionError(
      "it was opened before fork(), and stays the parent's; open another in the child"));
  return *error;
}

// Like make_shared, but a child never destroys its copy. T has a ForkWatch named `fork`.
template <typename T, typename... Arguments>
std::shared_ptr<T> MakeParentOwned(Arguments&&... arguments) {
  return std::shared_ptr<T>(new T(std::forward<Arguments>(arguments)...), [](T* object) {
    if (!object->fork.inherited()) delete object;
  });
}

}  // namespace flit::pm::internal
