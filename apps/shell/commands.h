// The subcommands of flit-cli.
#pragma once

#include "flit/apps/cli/command_line.h"

namespace flit::apps::shell {

void AddListAndDescribe(Program& program);
void AddCall(Program& program);
void AddHealth(Program& program);
void AddStats(Program& program);

}  // namespace flit::apps::shell
