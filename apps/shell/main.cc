// flit-cli: calls and inspects a server from the shell.

#include <csignal>

#include "flit/apps/schema/protobuf_versions.h"
#include "flit/apps/shell/commands.h"

int main(int argc, char** argv) {
  namespace shell = flit::apps::shell;
  // A closed pipe is then an error, after which the server is told that its client has gone.
  std::signal(SIGPIPE, SIG_IGN);
  [[maybe_unused]] const flit::apps::QuietProtobuf quiet;
  flit::apps::Program program("flit-cli", "Calls and inspects a Flit server.");
  shell::AddListAndDescribe(program);
  shell::AddCall(program);
  shell::AddHealth(program);
  shell::AddStats(program);
  return program.Main(argc, argv);
}
