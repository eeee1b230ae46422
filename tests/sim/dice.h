// Random choices that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "flit/transport/time.h"

namespace flit::testing {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Below(uint64_t bound) { return engine_() % bound; }
  bool Chance(double probability) { return Unit() < probability; }

  // Each order of magnitude from 1 to `most` is equally likely.
  uint64_t Scale(uint64_t most) { return std::pow(static_cast<double>(most), Unit()); }
  Duration Time(Duration most) { return std::chrono::microseconds(Scale(most.count() / 1000)); }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  double Unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  std::mt19937_64 engine_;
};

}  // namespace flit::testing
