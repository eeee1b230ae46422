load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "base",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//transport:time",
        "@flit_system//:absl",
    ],
)
