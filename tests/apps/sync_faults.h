// Makes a real server's syncs fail or stall, by tracing it.
#pragma once

#include <sched.h>

#include <cstdlib>
#include <string>

#include "flit/tests/apps/program_checks.h"
#include "flit/tests/process/namespaces.h"

namespace flit::testing {

// In namespaces of its own, a test may mount a file system and trace a process that runs. The first
// call must come before any thread is started.
inline bool InOwnNamespaces() {
  static const bool entered = EnterNamespace() && unshare(CLONE_NEWNS) == 0;
  return entered;
}

// Call from SetUp. Skips the test where namespaces are not allowed, except in CI.
inline void RequireNamespaces() {
  if (InOwnNamespaces()) return;
  ASSERT_EQ(std::getenv("CI"), nullptr) << "CI must allow user, network and mount namespaces";
  GTEST_SKIP() << "this system does not allow user, network and mount namespaces";
}

inline constexpr char kHoldSyncs[] = "delay_enter=1000s";

// Until the result is destroyed, each of the server's syncs gets `fault`, which is reported on the
// result's stderr.
inline Process InjectIntoSyncs(const apps::ChildProcess& server, const std::string& fault) {
  Process tracer = StartProgram({"strace", "-f", "-p", std::to_string(server.pid()), "-e",
                                 "trace=fdatasync", "-e", "inject=fdatasync:" + fault});
  EXPECT_TRUE(AwaitOnStderr(*tracer, "attached")) << tracer->errors();
  return tracer;
}

}  // namespace flit::testing
