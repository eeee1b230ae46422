// The same echo on Flit's own API, making its calls as `flit-bench rate` does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flit/rpc/endpoint.h"

namespace flit::bench {

class NativeServer {
 public:
  explicit NativeServer(Endpoint endpoint);

  void Poll() { endpoint_.Poll(); }
  uint64_t served() const { return served_; }

 private:
  uint64_t served_ = 0;
  Endpoint endpoint_;
};

class NativeClient {
 public:
  NativeClient(Endpoint endpoint, const std::string& address, size_t size, size_t window);

  // Makes `calls` calls, a window at a time, and gives how many failed.
  uint64_t Run(uint64_t calls);

 private:
  void Send();

  Endpoint endpoint_;
  Session session_;
  const std::vector<std::byte> payload_;
  const size_t window_;
  uint64_t unsent_ = 0;
  uint64_t unfinished_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace flit::bench
