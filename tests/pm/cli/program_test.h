#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/common/server_process.h"
#include "flit/apps/common/temporary_directory.h"
#include "flit/tests/apps/run_program.h"

namespace flit::testing {

inline constexpr char kProgram[] = "apps/pm/cli/flit-pm";

using Words = std::vector<std::string>;
using Process = std::unique_ptr<apps::ChildProcess>;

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

// With one line on stderr, which matches `reason`, and nothing on stdout.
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

// A directory on disk, and a flit-pm server with one region, named "data".
class ProgramTest : public ::testing::Test {
 protected:
  // A log-append whose standard input stays open until `input` is closed.
  struct Appender {
    void Send(const std::string& text) const {
      ASSERT_EQ(write(input.get(), text.data(), text.size()), std::ssize(text));
    }

    apps::FileDescriptor input;
    Process process;
  };

  std::string PathOf(const std::string& name) const { return directory_.PathOf(name); }

  std::string MakeFile(const std::string& name, const std::string& bytes) const {
    std::ofstream(PathOf(name)) << bytes;
    return PathOf(name);
  }

  static Words ServeCommand(const std::string& path, const std::string& size = "1MiB") {
    return {kProgram, "serve", "--listen=127.0.0.1:0", "--region=data=" + path + ":" + size};
  }

  void Serve(const Words& command) {
    server_.emplace(apps::ServerProcess::Start(command).value());
    connect_ = server_->address();
  }
  void Serve() { Serve(ServeCommand(region_file_)); }

  Words ClientCommand(const Words& words) const {
    return Words{kProgram, words.front(), "--connect=" + connect_, "--region=data"} +
           Words(words.begin() + 1, words.end());
  }

  Process Start(const Words& words) const { return StartProgram(ClientCommand(words)); }

  // `input` reaches it through a pipe.
  Process Start(const Words& words, const std::string& input) const {
    return StartProgram(Words{"sh", "-c", R"(cat "$0" | "$@")", MakeFile("input", input)} +
                        ClientCommand(words));
  }

  Process StartReading(const std::string& path, const Words& words) const {
    return StartProgram(Words{"sh", "-c", R"(exec "$@" <"$0")", path} + ClientCommand(words));
  }

  Appender StartAppender(const Words& flags = {}) {
    const std::string path = PathOf(absl::StrCat("pipe", ++pipes_));
    EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
    return {apps::FileDescriptor(open(path.c_str(), O_RDWR | O_CLOEXEC)),
            StartReading(path, Words{"log-append"} + flags)};
  }

  apps::Report ReportOf(const Words& words) const {
    return apps::Report::FromJson(Succeeds(Start(words + Words{"--json"}))).value();
  }

  std::string Get(uint64_t offset, uint64_t length) const {
    return Succeeds(
        Start({"get", absl::StrCat("--offset=", offset), absl::StrCat("--length=", length)}));
  }

  apps::TemporaryDirectory directory_ =
      apps::TemporaryDirectory::Create("pm", ::testing::TempDir()).value();
  std::string region_file_ = PathOf("data: a=b.pm");
  std::optional<apps::ServerProcess> server_;
  std::string connect_;
  int pipes_ = 0;
};

}  // namespace flit::testing
