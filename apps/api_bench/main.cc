#include "flit/apps/api_bench/commands.h"
#include "flit/apps/common/command_line.h"

int main(int argc, char** argv) {
  flit::apps::Program program("flit-api-bench",
                              "Measures what typed calls and coroutines cost over raw callbacks.");
  flit::api_bench::AddRateCommand(program);
  flit::api_bench::AddServerCommand(program);
  return program.Main(argc, argv);
}
