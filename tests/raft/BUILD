load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "sim_cluster",
    testonly = True,
    srcs = [
        "sim_cluster.cc",
        "sim_files.cc",
    ],
    hdrs = [
        "sim_cluster.h",
        "sim_files.h",
    ],
    deps = [
        "//apps/raft:server",
        "//tests/sim:dice",
        "//tests/sim:open_on",
    ],
)

flit_library(
    name = "cluster_test",
    testonly = True,
    hdrs = ["cluster_test.h"],
    deps = [
        ":sim_cluster",
        "//apps/raft:client",
    ],
)

flit_library(
    name = "story",
    testonly = True,
    srcs = [
        "linearizability.cc",
        "story.cc",
    ],
    hdrs = [
        "linearizability.h",
        "story.h",
    ],
    deps = [
        ":sim_cluster",
        "//apps/raft:client",
        "//tests/sim:kernel_dice",
    ],
)

flit_test(
    name = "simulation_test",
    size = "medium",
    srcs = ["simulation_test.cc"],
    shard_count = 4,
    deps = [
        ":story",
        "//tests:effort",
    ],
)

flit_test(
    name = "stories_test",
    srcs = [
        "cluster_test.cc",
        "core_test.cc",
        "membership_test.cc",
        "memory_limit_test.cc",
        "slow_disk_test.cc",
        "store_test.cc",
    ],
    deps = [
        ":cluster_test",
        "//apps/common:crc32c",
        "//tests/rpc:status_is",
    ],
)
