#pragma once

#include <sys/epoll.h>

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/descriptor.h"

namespace flit::internal {

// One descriptor for all that ends an endpoint's sleep.
//
// Several endpoints can watch the same queue, since no descriptor is ever read: none can take an
// interrupt away from another.
class InterruptWatch {
 public:
  struct Source {
    int fd = -1;
    // It stays readable after a signal, as an eventfd does, so only each new signal counts.
    bool edges = false;
  };

  static absl::StatusOr<InterruptWatch> Create(std::span<const Source> sources);

  // Of the edges so far.
  void Forget();
  int fd() const { return epoll_.get(); }

 private:
  InterruptWatch(UniqueFd epoll, size_t sources) : epoll_(std::move(epoll)), events_(sources) {}

  UniqueFd epoll_;
  std::vector<epoll_event> events_;
};

}  // namespace flit::internal
