#pragma once

#include <cstdint>

#include "flit/apps/common/command_line.h"
#include "flit/rpc/call.h"

namespace flit::pm::cli {

inline constexpr uint16_t kDefaultPort = 31860;

// What bench compares a write with. `serve` answers it with the request's size, in 8 bytes.
inline constexpr MethodId kPlainCall = 1;

void AddServeCommand(apps::Program& program);
void AddRegionCommands(apps::Program& program);  // info, get, verify and repair.
void AddPutCommand(apps::Program& program);
void AddLogCommands(apps::Program& program);
void AddBenchCommand(apps::Program& program);
void AddDemoCommand(apps::Program& program);

}  // namespace flit::pm::cli
