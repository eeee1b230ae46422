load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "program_test",
    testonly = True,
    hdrs = ["program_test.h"],
    data = ["//apps/pm/cli:flit-pm"],
    deps = [
        "//apps/common:basics",
        "//tests/apps:program_checks",
        "@flit_system//:absl",
        "@flit_system//:gtest",
    ],
)

flit_test(
    name = "commands_test",
    size = "medium",
    srcs = ["commands_test.cc"],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        ":program_test",
        "//rpc/security",
    ],
)

flit_test(
    name = "durability_test",
    size = "medium",
    srcs = ["durability_test.cc"],
    # Where it is set, a system that forbids namespaces fails the test instead of skipping it.
    env_inherit = ["CI"],
    deps = [
        ":program_test",
        "//apps/common:file_io",
        "//apps/common:plain_call",
        "//apps/common:services",
        "//apps/pm:client",
        "//tests/apps:sync_faults",
    ],
)
