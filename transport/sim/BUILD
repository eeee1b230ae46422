load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "sim",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//transport"],
)
