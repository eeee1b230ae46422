// What every transport has to give. A test program links the suite and instantiates it with a Rig.
#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>

#include "flit/rpc/endpoint.h"
#include "flit/tests/rpc/test_service.h"
#include "gtest/gtest.h"

namespace flit::testing {

// Two hosts that can reach each other.
class Rig {
 public:
  virtual ~Rig() = default;

  // These have `transport` set, and the server's `listen` too, with port 0.
  virtual EndpointOptions ServerOptions() = 0;
  virtual EndpointOptions ClientOptions() = 0;

  // Lets a little time pass, after a round of polls that found nothing to do.
  virtual void Idle() {}

  virtual bool HasThreads() { return true; }

  // Where the server is another machine: the kernel UDP address of its kStartService. Only the
  // suite's outside part then runs.
  virtual std::string RemoteStarter() { return {}; }
};

struct RigMaker {
  std::string name;
  std::function<std::unique_ptr<Rig>()> make;

  friend void PrintTo(const RigMaker& maker, std::ostream* out) { *out << maker.name; }
};

class Conformance : public ::testing::TestWithParam<RigMaker> {
 protected:
  using Tune = std::function<void(EndpointOptions&)>;

  static constexpr Duration kPatience = std::chrono::minutes(2);

  void SetUp() override;

  // Makes both endpoints anew, with an echo method and a session.
  void Restart(const Tune& server = {}, const Tune& client = {});
  void StartClient(const Tune& tune = {});
  // Replaces the server, and gives its first shard's address.
  std::string StartService(const ServiceShape& shape);

  // Polls whatever has no thread of its own.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& condition);

  std::unique_ptr<Rig> rig_ = GetParam().make();
  std::optional<Endpoint> server_;
  std::optional<TestService> service_;
  std::optional<Endpoint> client_;
  Session session_;
};

#define AWAIT(condition) ASSERT_TRUE(RunUntil([&] { return condition; }))

}  // namespace flit::testing
