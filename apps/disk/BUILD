# Files, syncs and checksums.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "disk",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//apps/support",
        "@flit_system//:isal",
    ],
)
