// flit-bench's subcommands. Each function adds one or more to the program.
#pragma once

#include "flit/apps/cli/command_line.h"

namespace flit::bench {

void AddServerCommand(apps::Program& program);
void AddClientCommands(apps::Program& program);  // latency, rate, bandwidth and load.
void AddSweepCommand(apps::Program& program);
void AddMeshCommand(apps::Program& program);
void AddDoctorCommand(apps::Program& program);
void AddCheckCommand(apps::Program& program);
void AddKeygenCommand(apps::Program& program);
void AddIncastCommand(apps::Program& program);
void AddFactorsCommand(apps::Program& program);
void AddFactorsServerCommand(apps::Program& program);
void AddSessionsCommand(apps::Program& program);
void AddSessionsServerCommand(apps::Program& program);
void AddOverloadCommand(apps::Program& program);
void AddOverloadServerCommand(apps::Program& program);
void AddStreamCommand(apps::Program& program);
void AddStreamServerCommand(apps::Program& program);
void AddApiCommands(apps::Program& program);
void AddErpcCommands(apps::Program& program);
void AddTourCommand(apps::Program& program);

}  // namespace flit::bench
