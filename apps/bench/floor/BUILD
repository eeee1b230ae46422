# The floor: traffic on the bare device. Nothing here may call the library or a transport.

load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = ["//:__subpackages__"])

flit_library(
    name = "floor",
    srcs = glob(
        ["*.cc"],
        exclude = ["dpdk_link.cc", "verbs_link.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["//apps/bench/workload"],
)

flit_library(
    name = "dpdk_link",
    srcs = ["dpdk_link.cc"],
    copts = COPTS["dpdk"],
    deps = [
        ":floor",
        "@flit_system//:dpdk",
    ],
)

flit_library(
    name = "verbs_link",
    srcs = ["verbs_link.cc"],
    deps = [
        ":floor",
        "@flit_system//:ibverbs",
    ],
)
