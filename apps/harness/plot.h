// Draws SVG plots with gnuplot.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace flit::apps {

// Runs gnuplot on `script`, which must hold no text from a user, and writes the picture to `path`.
absl::Status WriteSvgPlot(std::string_view script, const std::string& path);

}  // namespace flit::apps
