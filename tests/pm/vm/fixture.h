// The fixture of these tests: a client of the lab at $FLIT_LAB_HOST, or of one in this process.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "flit/apps/pm/region.h"
#include "flit/apps/pm/service.h"
#include "flit/tests/pm/vm/lab.h"
#include "flit/tests/rpc/support.h"

#define ASSERT_OK(expression) ASSERT_EQ((expression), absl::OkStatus())

namespace flit::testing {

// The paths to test in this build, slowest first.
std::vector<pm::Path> PathsOfThisBuild();

std::vector<std::byte> Bytes(size_t size, uint64_t seed);

class LabTest : public ::testing::Test {
 protected:
  LabTest();

  // Later calls of Open go to this service.
  void Start(const LabOrder& order = {});
  std::string Ask(LabMethod method, const LabOrder& order = {});
  pm::ServiceStats ServiceStats();

  // It lasts until the test ends. Zero: no key.
  Endpoint& NewEndpoint(int key = 0);
  static pm::OpenOptions Options(std::optional<pm::Path> path = {});
  absl::StatusOr<pm::Region> Open(const pm::OpenOptions& options, int key = 0);
  // Reads the range through a separate, read-only handle.
  std::vector<std::byte> Contents(pm::Range range, int key = 0);

  std::string address_;

 private:
  std::deque<Endpoint> endpoints_;
  Session lab_;
};

}  // namespace flit::testing
