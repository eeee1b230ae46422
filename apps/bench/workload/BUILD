# What the measurements of Flit's calls and of the floor have in common.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "workload",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = ["//apps/harness"],
)
