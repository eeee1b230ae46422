#pragma once

#include "flit/apps/common/command_line.h"

namespace flit::bench {

// Each adds subcommands to flit-bench, and has a source file of its own.

void AddServerCommand(apps::Program& program);
void AddClientCommands(apps::Program& program);  // latency, rate, bandwidth and load.
void AddSweepCommand(apps::Program& program);
void AddMeshCommand(apps::Program& program);
void AddDoctorCommand(apps::Program& program);
void AddKeygenCommand(apps::Program& program);
void AddIncastCommand(apps::Program& program);
void AddFactorsCommand(apps::Program& program);
void AddFactorsServerCommand(apps::Program& program);
void AddSessionsCommand(apps::Program& program);
void AddSessionsServerCommand(apps::Program& program);
void AddTourCommand(apps::Program& program);

}  // namespace flit::bench
