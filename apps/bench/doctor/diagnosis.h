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
  std::string detail;  // On what it would run, or why it cannot.
  std::vector<Problem> problems;
};

// For udp, dpdk and verbs.
std::vector<Diagnosis> Diagnose(const Machine& machine);

}  // namespace flit::bench::doctor
