load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "cc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//rpc:internal"],
)
