// flit-raft's subcommands.
#pragma once

#include <cstdint>

#include "flit/apps/cli/command_line.h"

namespace flit::raft::cli {

inline constexpr uint16_t kDefaultPort = 31870;

void AddServeCommand(apps::Program& program);
void AddKeyCommands(apps::Program& program);     // put, get, delete, cas and create.
void AddPrefixCommands(apps::Program& program);  // list and watch.
void AddStatusCommand(apps::Program& program);
void AddMemberCommands(apps::Program& program);
void AddBackupCommand(apps::Program& program);
void AddRestoreCommand(apps::Program& program);
void AddBenchCommand(apps::Program& program);
void AddDemoCommand(apps::Program& program);

}  // namespace flit::raft::cli
