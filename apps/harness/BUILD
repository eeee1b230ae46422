# For benchmarks and demos: child processes, pinning, statistics and plots.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "harness",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = ["//apps/cli"],
)
