load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "simulation",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/pm:client",
        "//apps/pm:service",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "power_cut_test",
    size = "medium",
    srcs = ["power_cut_test.cc"],
    deps = [
        ":simulation",
        "//tests:effort",
        "//tests/apps:seeds",
        "//tests/sim:kernel_dice",
    ],
)

flit_test(
    name = "stories_test",
    srcs = [
        "log_test.cc",
        "region_test.cc",
        "replicas_test.cc",
    ],
    deps = [
        ":simulation",
        "//tests/rpc:support",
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
