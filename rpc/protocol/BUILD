load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "protocol",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//rpc:internal"],
    deps = [
        "//cc",
        "//rpc:headers",
        "//transport",
        "@flit_system//:absl",
    ],
)
