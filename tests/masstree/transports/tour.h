// A check of flit-masstree that is shared by the transports' tests.
#pragma once

#include <string>

namespace flit::testing {

// Starts `flit-masstree serve` on `listen`. Fails the test unless each of
// the client's commands works with it, one client at a time.
void ExpectCommandsWorkOver(const std::string& transport, const std::string& listen);

}  // namespace flit::testing
