load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "simulation",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/raft:client",
        "//apps/raft:server",
        "//tests/sim:support",
        "//tests/sim:kernel_dice",
    ],
)

flit_test(
    name = "simulation_test",
    size = "medium",
    srcs = ["simulation_test.cc"],
    deps = [
        ":simulation",
        "//tests:effort",
        "//tests/apps:seeds",
    ],
)

flit_test(
    name = "checks_test",
    size = "medium",
    srcs = ["checks_test.cc"],
    tags = ["unsanitized"],
    deps = [":simulation"],
)

flit_test(
    name = "stories_test",
    srcs = glob(
        ["*_test.cc"],
        exclude = [
            "checks_test.cc",
            "simulation_test.cc",
        ],
    ),
    deps = [
        ":simulation",
        "//tests/rpc:support",
    ],
)
