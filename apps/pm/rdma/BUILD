load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = ["//apps/pm:internal"])

# What goes by RDMA, what by call, and in which order. It knows nothing of verbs.
flit_library(
    name = "ordering",
    srcs = [
        "planner.cc",
        "rdma_pipe.cc",
        "sequencer.cc",
        "written_ranges.cc",
    ],
    hdrs = [
        "lane.h",
        "planner.h",
        "rdma_pipe.h",
        "sequencer.h",
        "staging_ring.h",
        "written_ranges.h",
    ],
    deps = [
        "//apps/pm:client",
        "//apps/pm:protocol",
        "//apps/support",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "rdma",
    srcs = [
        "channel_lane.cc",
        "initiator.cc",
        "rdma.cc",
        "target.cc",
        "terms.cc",
    ],
    hdrs = [
        "channel_lane.h",
        "ends.h",
        "rdma.h",
        "terms.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":ordering",
        "//apps/pm:protocol",
        "//apps/support",
        "//transport/verbs:channel",
        "//transport/verbs:options",
        "@flit_system//:absl",
    ],
)
