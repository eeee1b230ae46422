// An endpoint's transports, one for each rail (a local address or device), and the operations that
// span them all. The first rail supplies the clock, and receives Wake().
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "flit/base/descriptor.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class RailSet final : public MemoryRegistrar {
 public:
  explicit RailSet(std::vector<std::unique_ptr<Transport>> rails) : rails_(std::move(rails)) {}
  ~RailSet() override;

  size_t size() const { return rails_.size(); }
  Transport& operator[](size_t rail) const { return *rails_[rail]; }

  // These do what Transport's do, for all rails. The addresses are separated by commas.
  absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> memory) override;
  std::string LocalAddress() const;
  TransportCounters counters() const;
  Duration max_sleep() const;
  void Wait(Instant until);
  Instant EarliestArrival();
  int Descriptor();

 private:
  std::vector<std::unique_ptr<Transport>> rails_;
  UniqueFd epoll_;
};

}  // namespace flit::internal
