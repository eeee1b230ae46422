# The bare device. Nothing here may depend on //rpc or on a transport.

load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [
    "//apps/bench:__pkg__",
    "//tests/apps:__pkg__",
])

flit_library(
    name = "floor",
    srcs = [
        "echo.cc",
        "link.cc",
        "message_buffers.cc",
        "plan.cc",
        "slice.cc",
        "stream.cc",
        "udp_link.cc",
    ],
    hdrs = [
        "echo.h",
        "link.h",
        "message_buffers.h",
        "plan.h",
        "silence.h",
        "slice.h",
        "stream.h",
        "udp_link.h",
        "wire.h",
    ],
    deps = [
        "//apps/bench:workload",
        "//apps/common:basics",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "dpdk_link",
    srcs = ["dpdk_link.cc"],
    hdrs = ["dpdk_link.h"],
    copts = COPTS["dpdk"],
    deps = [
        ":floor",
        "@flit_system//:absl",
        "@flit_system//:dpdk",
    ],
)

flit_library(
    name = "verbs_link",
    srcs = ["verbs_link.cc"],
    hdrs = ["verbs_link.h"],
    deps = [
        ":floor",
        "//apps/bench:workload",
        "//apps/common:basics",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)
