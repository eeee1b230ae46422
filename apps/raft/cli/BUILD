load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

# These start, load and inspect real nodes. Tests use them too.
LOCAL_CLUSTER = [
    "ledger.cc",
    "local_cluster.cc",
    "reserved_ports.cc",
    "survey.cc",
]

flit_binary(
    name = "flit-raft",
    srcs = glob(
        ["*.cc"],
        exclude = LOCAL_CLUSTER,
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":local_cluster",
        "//apps/raft:server",
        "//apps/startup",
    ],
)

flit_library(
    name = "local_cluster",
    srcs = LOCAL_CLUSTER,
    hdrs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//apps/harness",
        "//apps/raft:client",
    ],
)
