// A test fixture with a directory on disk and a real flit-pm server, whose one region is "data".
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/apps/harness/server_process.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {

inline constexpr char kProgram[] = "apps/pm/cli/flit-pm";

class ProgramTest : public DirectoryTest {
 protected:
  // A log-append whose standard input stays open until `input` is closed.
  struct Appender {
    void Send(const std::string& text) const {
      ASSERT_EQ(write(input.get(), text.data(), text.size()), std::ssize(text));
    }

    flit::internal::UniqueFd input;
    Process process;
  };

  static Words RestartCommand(const std::string& path, const std::string& size = "1MiB") {
    return {kProgram, "serve", "--listen=127.0.0.1:0", "--region=data=" + path + ":" + size};
  }
  static Words ServeCommand(const std::string& path, const std::string& size = "1MiB") {
    return RestartCommand(path, size) + Words{"--create"};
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
    return StartWithInput(ClientCommand(words), input);
  }

  Process StartReading(const std::string& path, const Words& words) const {
    return StartProgram(Words{"sh", "-c", R"(exec "$@" <"$0")", path} + ClientCommand(words));
  }

  Appender StartAppender(const Words& flags = {}) {
    const std::string path = PathOf(absl::StrCat("pipe", ++pipes_));
    EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
    return {flit::internal::UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC)),
            StartReading(path, Words{"log-append"} + flags)};
  }

  apps::Report ReportOf(const Words& words) const {
    return apps::Report::FromJson(Succeeds(Start(words + Words{"--json"}))).value();
  }

  std::string Get(uint64_t offset, uint64_t length) const {
    return Succeeds(
        Start({"get", absl::StrCat("--offset=", offset), absl::StrCat("--length=", length)}));
  }

  std::string region_file_ = PathOf("data: a=b.pm");
  std::optional<apps::ServerProcess> server_;
  std::string connect_;
  int pipes_ = 0;
};

}  // namespace flit::testing
