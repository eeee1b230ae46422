# The workloads of `flit-masstree bench`.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "bench",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//apps/harness",
        "//apps/masstree:client",
        "//apps/masstree:tree",
    ],
)
