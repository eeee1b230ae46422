// Starts programs from a test.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "flit/apps/harness/child_process.h"

namespace flit::testing {

inline constexpr char kBench[] = "apps/bench/flit-bench";
inline constexpr Duration kProgramPatience = std::chrono::minutes(2);

// The first word is a path, or a name on PATH.
inline std::unique_ptr<apps::ChildProcess> StartProgram(std::vector<std::string> command) {
  command.insert(command.begin(), "/usr/bin/env");
  return apps::ChildProcess::Start(command).value();
}

// What a program that must succeed writes to stdout.
inline std::string OutputOf(const std::vector<std::string>& command) {
  const auto process = StartProgram(command);
  EXPECT_EQ(process->Wait(kProgramPatience), absl::OkStatus()) << process->errors();
  return process->output();
}

// Returns false if the program ends, or takes absurdly long, first.
inline bool AwaitOnStderr(apps::ChildProcess& process, const std::string& text) {
  const Instant give_up = Instant::clock::now() + kProgramPatience;
  while (process.errors().find(text) == std::string::npos) {
    if (!process.Poll(std::chrono::milliseconds(10)) || Instant::clock::now() > give_up)
      return false;
  }
  return true;
}

}  // namespace flit::testing
