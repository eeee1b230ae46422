load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "fixture",
    hdrs = glob(["*.h"]),
    data = ["//apps/pm/cli:flit-pm"],
    deps = ["//tests/apps:program_checks"],
)

flit_test(
    name = "commands_test",
    size = "medium",
    srcs = ["commands_test.cc"],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        ":fixture",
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
        ":fixture",
        "//apps/pm:client",
        "//tests/process:namespaces",
    ],
)
