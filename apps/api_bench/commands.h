#pragma once

#include "flit/apps/common/command_line.h"

namespace flit::api_bench {

void AddRateCommand(apps::Program& program);
void AddServerCommand(apps::Program& program);

}  // namespace flit::api_bench
