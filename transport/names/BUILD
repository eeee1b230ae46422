load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "names",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//transport:internal"],
    deps = [
        "//transport",
        "@flit_system//:cares",
    ],
)
