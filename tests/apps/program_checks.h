// Helpers for tests that run a program's commands.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "flit/apps/cli/report.h"
#include "flit/apps/disk/temporary_directory.h"
#include "flit/apps/harness/child_process.h"

namespace flit::testing {

using Words = std::vector<std::string>;
using Process = std::unique_ptr<apps::ChildProcess>;

inline constexpr char kBench[] = "apps/bench/flit-bench";
inline constexpr Duration kProgramPatience = std::chrono::minutes(2);

// The first word is a path, or a name on PATH.
inline Process StartProgram(Words command) {
  command.insert(command.begin(), "/usr/bin/env");
  return apps::ChildProcess::Start(command).value();
}

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string ReadFile(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

inline std::string RandomBytes(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

inline size_t CountLines(const std::string& text) { return std::ranges::count(text, '\n'); }

inline Process Finish(Process process) {
  EXPECT_FALSE(absl::IsDeadlineExceeded(process->Wait(kProgramPatience)));
  return process;
}

inline std::string Succeeds(Process process) {
  EXPECT_EQ(process->Wait(kProgramPatience), absl::OkStatus()) << process->errors();
  return process->output();
}

// What a program that must succeed writes to stdout.
inline std::string OutputOf(const Words& command) { return Succeeds(StartProgram(command)); }

// The JSON report of a program that must succeed.
inline apps::Report ReportOf(Process process) {
  return apps::Report::FromJson(Succeeds(std::move(process))).value();
}

// Expects the program to fail, with one line on stderr that matches `reason` and nothing on stdout.
inline void Fails(Process process, int status, const std::string& reason) {
  process = Finish(std::move(process));
  EXPECT_EQ(process->exit_status(), status) << process->errors();
  EXPECT_THAT(process->errors(), ::testing::ContainsRegex(reason));
  EXPECT_EQ(CountLines(process->errors()), 1) << process->errors();
  EXPECT_EQ(process->output(), "") << reason;
}

// Returns false if the program ends, or takes absurdly long, first.
inline bool AwaitLines(apps::ChildProcess& process, size_t lines) {
  const Instant give_up = Instant::clock::now() + kProgramPatience;
  while (CountLines(process.output()) < lines && Instant::clock::now() < give_up &&
         process.Poll(std::chrono::milliseconds(10))) {
  }
  return CountLines(process.output()) >= lines;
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

// A test with a directory of its own, on disk.
class DirectoryTest : public ::testing::Test {
 protected:
  std::string PathOf(const std::string& name) const { return directory_.PathOf(name); }

  std::string MakeFile(const std::string& name, const std::string& bytes) const {
    std::ofstream(PathOf(name)) << bytes;
    return PathOf(name);
  }

  // `input` reaches it through a pipe.
  Process StartWithInput(const Words& command, const std::string& input) const {
    return StartProgram(Words{"sh", "-c", R"(cat "$0" | "$@")", MakeFile("input", input)} +
                        command);
  }

  apps::TemporaryDirectory directory_ =
      apps::TemporaryDirectory::Create("program", ::testing::TempDir()).value();
};

}  // namespace flit::testing
