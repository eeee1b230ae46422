// flit-pm's subcommands.
#pragma once

#include <cstdint>

#include "flit/apps/cli/command_line.h"

namespace flit::pm::cli {

inline constexpr uint16_t kDefaultPort = 31860;

void AddServeCommand(apps::Program& program);
void AddRegionCommands(apps::Program& program);  // info, get, verify and repair.
void AddPutCommand(apps::Program& program);
void AddLogCommands(apps::Program& program);
void AddBenchCommand(apps::Program& program);
void AddDemoCommand(apps::Program& program);

}  // namespace flit::pm::cli
