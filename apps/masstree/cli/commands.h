// flit-masstree's subcommands.
#pragma once

#include <cstdint>

#include "flit/apps/cli/command_line.h"

namespace flit::masstree::cli {

inline constexpr uint16_t kDefaultPort = 31880;

void AddServeCommand(apps::Program& program);
void AddKeyCommands(apps::Program& program);
void AddScanCommand(apps::Program& program);
void AddLoadCommand(apps::Program& program);
void AddBenchCommand(apps::Program& program);
void AddDemoCommand(apps::Program& program);

}  // namespace flit::masstree::cli
