load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "sim_server",
    testonly = True,
    srcs = ["sim_disk.cc"],
    hdrs = [
        "sim_disk.h",
        "sim_server.h",
    ],
    deps = [
        "//apps/pm:service",
        "//tests/sim:dice",
        "//tests/sim:open_on",
    ],
)

flit_library(
    name = "workloads",
    testonly = True,
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    deps = [
        "//apps/pm:client",
        "//tests/sim:dice",
    ],
)

flit_test(
    name = "power_cut_test",
    size = "medium",
    srcs = ["power_cut_test.cc"],
    deps = [
        ":sim_server",
        ":workloads",
        "//tests:effort",
        "//tests/sim:kernel_dice",
    ],
)

flit_library(
    name = "rig",
    testonly = True,
    hdrs = ["rig.h"],
    deps = [
        ":sim_server",
        "//apps/pm:client",
        "//tests/rpc:status_is",
        "//tests/rpc:support",
    ],
)

flit_test(
    name = "stories_test",
    srcs = [
        "log_test.cc",
        "region_test.cc",
        "replicas_test.cc",
    ],
    visibility = ["//tests/memcheck:__pkg__"],
    deps = [
        ":rig",
        "//tests/rpc/security:test_keys",
    ],
)

flit_test(
    name = "threads_test",
    srcs = ["threads_test.cc"],
    tags = ["threaded"],
    deps = [
        "//apps/pm:client",
        "//apps/pm:service",
        "//tests/rpc:support",
    ],
)
