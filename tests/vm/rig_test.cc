// tools/vm, as a user runs it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace flit::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class RigTest : public ::testing::Test {
 protected:
  RigTest() {
    std::filesystem::remove_all(directory_);
    std::filesystem::create_directories(directory_ / "shared");
  }

  // Runs a Bash script in a directory of its own, with the rig as $VM. Returns its exit status.
  int Run(const std::string& script) {
    std::ofstream(directory_ / "script") << script;
    setenv("VM", std::filesystem::absolute("tools/vm").c_str(), 1);
    const int status =
        std::system(("cd '" + directory_.string() + "' && bash script >out 2>errors").c_str());
    return WEXITSTATUS(status);
  }

  std::string Read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(directory_ / name).rdbuf();
    return text.str();
  }

  // QEMU's options and the shell both give these characters a meaning.
  const std::filesystem::path directory_ = std::filesystem::path(::testing::TempDir()) / "a b,c";
};

TEST_F(RigTest, PassesOnArgumentsVariablesStreamsFilesAndStatus) {
  EXPECT_EQ(Run(R"sh(
      echo from the host >input
      export GTEST_NOTE='$x' NAMED='two
lines' PRIVATE=1
      "$VM" --share shared --env NAMED --env GIVEN='a=b c' sh -c '
        printf "<%s>" "$@" "$GTEST_NOTE" "$NAMED" "$GIVEN" "${PRIVATE:-}" "$(id -u)" "$(cat input)"
        echo kept >shared/file; echo discarded >file; echo discarded >input
        seq 100000 >/dev/stderr; sleep 1000 & exit 42' \
        name 'a  b' "it's" '"' '$HOME' '' $'x\n\n' '*' '\' --peer é)sh"),
            42);
  EXPECT_EQ(Read("out"),
            "<a  b><it's><\"><$HOME><><x\n\n><*><\\><--peer><é>"
            "<$x><two\nlines><a=b c><><0><from the host>");
  std::string numbers;
  for (int i = 1; i <= 100'000; ++i) numbers += std::to_string(i) + "\n";
  EXPECT_TRUE(Read("errors") == numbers) << Read("errors").substr(0, 2000);
  EXPECT_EQ(Read("shared/file"), "kept\n");
  EXPECT_EQ(Read("input"), "from the host\n");
  EXPECT_FALSE(std::filesystem::exists(directory_ / "file"));
}

TEST_F(RigTest, TwoGuestsShareALossyLinkThatCanBeCut) {
  EXPECT_EQ(Run(R"sh(
      "$VM" --loss 30 --peer 'rdma link; tc qdisc show dev eth0; touch $FLIT_VM_SHARED/said; sleep 1000' \
        bash -ec '
        until [ -e $FLIT_VM_SHARED/said ]; do sleep 0.1; done
        busybox ping -q -c 100 -i 0.01 -W 3 10.9.0.2
        cable out; until ip link show eth0 | grep -q NO-CARRIER; do sleep 0.1; done
        cable in; until busybox ping -c 1 -W 1 10.9.0.2 >/dev/null; do :; done
        ip route')sh"),
            0)
      << Read("errors");
  // Some, but not all; and the link is the only way out.
  EXPECT_THAT(Read("out"), ContainsRegex(" [1-9][0-9]? packets received"));
  EXPECT_THAT(Read("out"), ContainsRegex("ms\n10.9.0.0/24 dev eth0[^\n]*\n$"));
  EXPECT_THAT(Read("errors"), HasSubstr("peer: link rxe0/1 state ACTIVE"));
  EXPECT_THAT(Read("errors"), ContainsRegex("peer: qdisc netem[^\n]*loss 30%"));
}

TEST_F(RigTest, PeerThatFailsEndsTheRun) {
  EXPECT_EQ(Run(R"("$VM" --cpus 1 --memory 512 --peer 'no-such-command' sleep 1000)"), 127);
  EXPECT_THAT(Read("errors"), ContainsRegex("peer: [^\n]*no-such-command: command not found"));
}

TEST_F(RigTest, NvdimmIsSetUpOnce) {
  ASSERT_EQ(Run(R"(
      for boot in first second; do
        "$VM" --cpus 1 --memory 512 --nvdimm pmem sh -ec 'test -c /dev/dax0.0; ndctl list' >$boot || exit
      done)"),
            0)
      << Read("errors");
  EXPECT_THAT(Read("first"), HasSubstr("uuid"));
  EXPECT_EQ(Read("second"), Read("first"));
}

TEST_F(RigTest, PanicIsAFailureThatShowsTheConsole) {
  EXPECT_EQ(Run(R"("$VM" --cpus 1 --memory 512 sh -c 'echo c >/proc/sysrq-trigger')"), 125);
  EXPECT_THAT(Read("errors"), HasSubstr("Kernel panic"));
}

TEST_F(RigTest, HangEndsAtTheTimeLimit) {
  EXPECT_EQ(Run(R"("$VM" --time-limit 1 sleep 1000)"), 124);
  EXPECT_THAT(Read("errors"), HasSubstr("no result after 1 s"));
}

TEST_F(RigTest, SignalsLeaveNoGuestBehind) {
  EXPECT_EQ(Run(R"sh(
      set -m  # Or a background job would ignore SIGINT.
      for signal in INT TERM; do
        "$VM" --peer 'sleep 1000' sleep 1000 &
        until [ "$(pgrep -c -P $! qemu)" = 2 ]; do kill -0 $! || exit; sleep 0.1; done
        guests=$(pgrep -P $! qemu)
        kill -$signal $!
        wait $!
        echo $?
        for guest in $guests; do [ ! -e /proc/$guest ] || exit; done
      done)sh"),
            0);
  EXPECT_EQ(Read("out"), "130\n143\n");
}

TEST_F(RigTest, StepShowsOneLineAndTheDetailOnlyOnFailure) {
  EXPECT_EQ(Run(R"sh(
      set -euo pipefail
      source "$(dirname "$VM")/common.sh"
      step Working sh -c 'seq 1000; echo noise >&2'
      step Failing sh -c 'echo "[1 / 2] Compiling"; printf "the "; sleep 1.2; echo cause >&2
        printf "no newline"; exit 7')sh"),
            7);
  EXPECT_EQ(Read("out"), "");
  EXPECT_EQ(Read("errors"), "Working\nFailing\nthe cause\nno newline\n");
}

TEST_F(RigTest, MisuseIsExplainedWithStatusTwo) {
  for (const std::string arguments :
       {"", "--bogus true", "--cpus", "--cpus 0 true", "--memory 1G true", "--loss 3 true",
        "--peer true --loss 101 true", "--peer '' true", "--nics tulip true", "--env 1=2 true",
        "--nic-driver none true", "--share missing true", "--nvdimm script true",
        "--accelerator xen true", "--time-limit -1 true"}) {
    EXPECT_EQ(Run("\"$VM\" " + arguments), 2) << arguments;
    EXPECT_THAT(Read("errors"), ContainsRegex("^vm: [^\n]+; see tools/vm --help\n$")) << arguments;
  }
}

}  // namespace
}  // namespace flit::testing
