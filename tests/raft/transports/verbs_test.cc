// flit-raft on Soft-RoCE. All its processes share the guest's one device.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "flit/tests/raft/transports/failover.h"

namespace flit::testing {
namespace {

TEST(RaftOnVerbs, ClusterOutlivesItsLeader) {
  const std::vector<std::string> verbs = {"--transport", "verbs"};
  ExpectClusterOutlivesItsLeader({
      .nodes = {{"10.9.0.1:31870", verbs}, {"10.9.0.1:31871", verbs}, {"10.9.0.1:31872", verbs}},
      .client_flags = verbs,
  });
}

}  // namespace
}  // namespace flit::testing
