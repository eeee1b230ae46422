# What the services' libraries share. flit-pm's library links it, so it must not need CLI11 or DPDK.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "support",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = ["//rpc"],
)
