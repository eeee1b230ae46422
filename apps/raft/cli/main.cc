// flit-raft, which serves and uses a replicated key-value store.

#include "flit/apps/cli/command_line.h"
#include "flit/apps/raft/cli/commands.h"

int main(int argc, char** argv) {
  flit::apps::Program program("flit-raft", "Serves and uses a replicated key-value store.");
  flit::raft::cli::AddServeCommand(program);
  flit::raft::cli::AddKeyCommands(program);
  flit::raft::cli::AddPrefixCommands(program);
  flit::raft::cli::AddStatusCommand(program);
  flit::raft::cli::AddMemberCommands(program);
  flit::raft::cli::AddBackupCommand(program);
  flit::raft::cli::AddRestoreCommand(program);
  flit::raft::cli::AddBenchCommand(program);
  flit::raft::cli::AddDemoCommand(program);
  return program.Main(argc, argv);
}
