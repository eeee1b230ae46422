// flit-pm, which serves and uses remote persistent memory.

#include "flit/apps/cli/command_line.h"
#include "flit/apps/pm/cli/commands.h"

int main(int argc, char** argv) {
  flit::apps::Program program("flit-pm", "Serves and uses remote persistent memory.");
  flit::pm::cli::AddServeCommand(program);
  flit::pm::cli::AddPutCommand(program);
  flit::pm::cli::AddRegionCommands(program);
  flit::pm::cli::AddLogCommands(program);
  flit::pm::cli::AddBenchCommand(program);
  flit::pm::cli::AddDemoCommand(program);
  return program.Main(argc, argv);
}
