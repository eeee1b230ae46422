// flit-bench, which measures Flit and checks a machine's setup.

#include "flit/apps/bench/commands.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/startup/transport_flags.h"

int main(int argc, char** argv) {
  // A benchmark on one host would otherwise measure shared memory in place of the network.
  flit::apps::TransportFlags::usual_name = "udp";
  flit::apps::Program program("flit-bench", "Measures Flit's calls between two processes.");
  flit::bench::AddServerCommand(program);
  flit::bench::AddClientCommands(program);
  flit::bench::AddSweepCommand(program);
  flit::bench::AddMeshCommand(program);
  flit::bench::AddIncastCommand(program);
  flit::bench::AddFactorsCommand(program);
  flit::bench::AddFactorsServerCommand(program);
  flit::bench::AddSessionsCommand(program);
  flit::bench::AddSessionsServerCommand(program);
  flit::bench::AddOverloadCommand(program);
  flit::bench::AddOverloadServerCommand(program);
  flit::bench::AddStreamCommand(program);
  flit::bench::AddStreamServerCommand(program);
  flit::bench::AddApiCommands(program);
  flit::bench::AddErpcCommands(program);
  flit::bench::AddTourCommand(program);
  flit::bench::AddDoctorCommand(program);
  flit::bench::AddCheckCommand(program);
  flit::bench::AddKeygenCommand(program);
  return program.Main(argc, argv);
}
