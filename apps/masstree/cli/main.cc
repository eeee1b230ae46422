// flit-masstree, which serves and uses an ordered key-value store.

#include "flit/apps/cli/command_line.h"
#include "flit/apps/masstree/cli/commands.h"

int main(int argc, char** argv) {
  flit::apps::Program program("flit-masstree",
                              "Serves and uses an ordered key-value store, in memory.");
  flit::masstree::cli::AddServeCommand(program);
  flit::masstree::cli::AddKeyCommands(program);
  flit::masstree::cli::AddScanCommand(program);
  flit::masstree::cli::AddLoadCommand(program);
  flit::masstree::cli::AddBenchCommand(program);
  flit::masstree::cli::AddDemoCommand(program);
  return program.Main(argc, argv);
}
