// Joins everything that can end an endpoint's sleep into one descriptor. Several endpoints can
// watch one queue: no descriptor is ever read, so none can take an interrupt from another.
#pragma once

#include <sys/epoll.h>

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::internal {

class InterruptWatch {
 public:
  struct Source {
    int fd = -1;
    // It stays readable after a signal, as an eventfd does, so only each new signal counts.
    bool edges = false;
  };

  static absl::StatusOr<InterruptWatch> Create(std::span<const Source> sources);

  // Skips those that it has.
  absl::Status Add(std::span<const Source> sources);

  // Discards the edge-triggered signals that have come so far.
  void Forget();
  int fd() const { return epoll_.get(); }

 private:
  explicit InterruptWatch(UniqueFd epoll) : epoll_(std::move(epoll)) {}

  UniqueFd epoll_;
  std::vector<epoll_event> events_;
};

}  // namespace flit::internal
