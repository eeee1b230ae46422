load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "cc",
    srcs = glob(
        ["*.cc"],
        allow_empty = True,
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//rpc:internal"],
)
