// flit-masstree on Soft-RoCE. The server and its clients share the guest's one device.

#include <gtest/gtest.h>

#include "flit/tests/masstree/transports/tour.h"

namespace flit::testing {
namespace {

TEST(MasstreeOnVerbs, CommandsWork) { ExpectCommandsWorkOver("verbs", "10.9.0.1:31880"); }

}  // namespace
}  // namespace flit::testing
