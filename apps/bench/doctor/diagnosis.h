// Decides which transports a machine can use, and how to fix those that it cannot.
#pragma once

#include <string>
#include <vector>

#include "flit/apps/bench/doctor/machine.h"

namespace flit::bench::doctor {

struct Problem {
  std::string what;
  std::string fix;  // A shell command. Words in capitals are for the user to replace.
};

struct Diagnosis {
  std::string transport;
  bool usable = false;
  std::string detail;  // The device that it would use, or why it cannot run.
  std::vector<Problem> problems;
};

// For udp, dpdk, verbs and shm.
std::vector<Diagnosis> Diagnose(const Machine& machine);

}  // namespace flit::bench::doctor
