// Lets a test have a private network, and run commands that change it.
#pragma once

#include <string>

namespace flit::testing {

// Runs commands such as ip, tc and nft until one fails. Returns whether none did.
bool Shell(const std::string& script);

// Moves the process into a network namespace of its own, in which it is root whoever started it.
// Returns false where that is not allowed. Call it once, before any thread is started.
bool EnterNamespace();

}  // namespace flit::testing
