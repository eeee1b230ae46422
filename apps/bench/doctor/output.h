// Formats the doctor's findings as text or JSON.
#pragma once

#include <span>
#include <string>

#include "flit/apps/bench/doctor/diagnosis.h"
#include "flit/apps/bench/doctor/machine.h"

namespace flit::bench::doctor {

std::string ToText(const Machine& machine, std::span<const Diagnosis> diagnoses);
// One object on one line.
std::string ToJson(const Machine& machine, std::span<const Diagnosis> diagnoses);

}  // namespace flit::bench::doctor
