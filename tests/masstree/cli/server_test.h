// A test fixture that starts a real flit-masstree server and runs commands against it.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "flit/apps/harness/server_process.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {

inline constexpr char kProgram[] = "apps/masstree/cli/flit-masstree";

inline apps::ServerProcess StartServer(const Words& flags = {}) {
  return apps::ServerProcess::Start(Words{kProgram, "serve", "--listen=127.0.0.1:0", "--json"} +
                                    flags)
      .value();
}

inline std::string RowKey(int row) { return absl::StrFormat("row%07d", row); }

// In order, so a scan gives the same text.
inline std::string Rows(int count, int first = 0, int step = 1) {
  std::string text;
  for (int row = first; count-- > 0; row += step)
    text += RowKey(row) + "\t" + std::to_string(row) + "\n";
  return text;
}

class ServerTest : public DirectoryTest {
 protected:
  void Serve(const Words& flags = {}) {
    server_.emplace(StartServer(flags));
    connect_ = server_->address();
  }

  Words ClientCommand(const Words& words) const {
    return Words{kProgram, words.front(), "--connect=" + connect_, "--timeout=1m"} +
           Words(words.begin() + 1, words.end());
  }
  Process Start(const Words& words) const { return StartProgram(ClientCommand(words)); }
  std::string Output(const Words& words) const { return Succeeds(Start(words)); }
  // In `script`, "$@" is the command.
  Process StartInShell(const std::string& script, const Words& words) const {
    return StartProgram(Words{"sh", "-c", script, "sh"} + ClientCommand(words));
  }

  Process StartLoad(const std::string& text, const Words& flags = {}) const {
    return Start(Words{"load", "--json", MakeFile("pairs", text)} + flags);
  }
  apps::Report Load(const std::string& text, const Words& flags = {}) const {
    return ReportOf(StartLoad(text, flags));
  }

  std::optional<apps::ServerProcess> server_;
  std::string connect_;
};

}  // namespace flit::testing
