load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "shm",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//transport:internal"],
    deps = ["//transport/udp"],
)
