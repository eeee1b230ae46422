// The programs, with key files.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/key_flags.h"
#include "flit/apps/support/errors.h"
#include "flit/tests/apps/program_checks.h"

namespace flit::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string NewKeyFile(const std::string& name) {
  const std::string path = ::testing::TempDir() + "/" + name + " key";
  EXPECT_THAT(OutputOf({kBench, "keygen", path, "--name", name}), HasSubstr(name));
  return path;
}

std::string ErrorOf(const std::vector<std::string>& command, int exit_status) {
  const auto process = StartProgram(command);
  process->Wait(kProgramPatience).IgnoreError();
  EXPECT_EQ(process->exit_status(), exit_status) << process->errors();
  return process->errors();
}

TEST(KeyFiles, KeygenWritesAPrivateFileAndReplacesNone) {
  const std::string path = NewKeyFile("private"), before = ReadFile(path);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_THAT(ErrorOf({kBench, "keygen", path}, 1), HasSubstr("exists"));
  EXPECT_EQ(ReadFile(path), before);
  EXPECT_THAT(ErrorOf({kBench, "keygen"}, 2), HasSubstr("FILE"));

  std::ofstream(path) << "\n" << before.substr(0, before.size() - 3);
  const std::string error = ErrorOf({kBench, "latency", "--key-file", path}, 2);
  EXPECT_THAT(error, HasSubstr("line 2: the key has 62 hex digits"));
  EXPECT_THAT(error, Not(HasSubstr(before.substr(10, 8))));
  EXPECT_THAT(ErrorOf({kBench, "server", "--key-file", ""}, 2), HasSubstr("--key-file"));
}

TEST(KeyFiles, ServerLetsInOnlyItsKeysAndRereadsThemOnHangup) {
  const std::string served = NewKeyFile("old"), other = NewKeyFile("new");
  const auto server =
      StartProgram({kBench, "server", "--listen", "127.0.0.1:0", "--key-file", served});
  const std::string address = apps::AwaitListening(*server, kProgramPatience).value();
  const auto client = [&](const std::string& key_file) {
    std::vector<std::string> command = {kBench, "latency", "--connect", address, "--count", "10"};
    if (!key_file.empty()) command.insert(command.end(), {"--key-file", key_file});
    return command;
  };
  OutputOf(client(served));
  EXPECT_THAT(ErrorOf(client(other), 1), HasSubstr("authentication failed"));
  EXPECT_THAT(ErrorOf(client(""), 1), HasSubstr("requires a key"));

  const std::string former = served + " as it was";
  std::filesystem::rename(served, former);
  server->Signal(SIGHUP);
  ASSERT_TRUE(AwaitOnStderr(*server, "the keys are unchanged"));
  OutputOf(client(former));

  std::filesystem::copy(other, served);
  server->Signal(SIGHUP);
  ASSERT_TRUE(AwaitOnStderr(*server, "the keys are now new"));
  OutputOf(client(other));
  EXPECT_THAT(ErrorOf(client(former), 1), HasSubstr("authentication failed"));
  server->Signal(SIGTERM);
  EXPECT_EQ(server->Wait(kProgramPatience), absl::OkStatus());
}

TEST(KeyFiles, ProgramsThatStartTheirOwnServersPassThemOn) {
  const std::string path = NewKeyFile("shared");
  EXPECT_THAT(
      OutputOf({kBench, "bandwidth", "--count", "3", "--verify", "--key-file", path, "--json"}),
      HasSubstr(R"("completed":3,)"));
  EXPECT_THAT(
      OutputOf({kBench, "factors", "--only", "with_keys", "--duration", "1ms", "--key-file", path}),
      HasSubstr("ratio_to_default"));
  EXPECT_THAT(OutputOf({kBench, "erpc", "--transport", "udp", "--slices", "1", "--slice-calls",
                        "100", "--key-file", path}),
              HasSubstr("ratio_to_native"));
}

TEST(KeyFlags, ServerThatStoresDataNeedsAKeyOrConsentBeyondLoopback) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:0", "[::1]:1", "localhost:1"}) {
    EXPECT_EQ(apps::KeyFlags().CheckMayStore(address), absl::OkStatus()) << address;
  }
  for (const char* address : {":1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.example:1"}) {
    const absl::Status refusal = apps::KeyFlags().CheckMayStore(address);
    EXPECT_EQ(apps::ExitStatus(refusal), 2) << address;
    EXPECT_THAT(refusal.ToString(), HasSubstr("--insecure"));
    EXPECT_EQ(apps::KeyFlags{.insecure = true}.CheckMayStore(address), absl::OkStatus());
    EXPECT_EQ(apps::KeyFlags{.keyring = Keyring()}.CheckMayStore(address), absl::OkStatus());
  }
}

}  // namespace
}  // namespace flit::testing
