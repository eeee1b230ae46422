#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/common/input.h"
#include "flit/apps/masstree/wire.h"

namespace flit::masstree::cli {

// The pairs of a file of lines, checked and held in memory.
class PairFile {
 public:
  // An error names the input and the line.
  static absl::StatusOr<PairFile> Read(apps::Input& input);

  // A copy's pairs would view the original.
  PairFile(PairFile&&) = default;

  // In the file's order, and of those with the same key only the last.
  std::span<const Pair> pairs() const { return pairs_; }
  uint64_t LineOf(size_t pair) const { return lines_[pair]; }
  // Lines that a later one overrides.
  uint64_t repeats() const { return repeats_; }

 private:
  PairFile() = default;

  absl::Status AddLine(std::string_view line, uint64_t number);
  std::string_view Keep(std::string_view bytes);
  void DropRepeats();

  std::deque<std::string> blocks_;  // None grows past its first capacity, so views stay valid.
  std::vector<Pair> pairs_;
  std::vector<uint64_t> lines_;
  uint64_t repeats_ = 0;
};

}  // namespace flit::masstree::cli
