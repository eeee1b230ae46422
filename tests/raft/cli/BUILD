load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "nodes_test",
    hdrs = ["nodes_test.h"],
    data = ["//apps/raft/cli:flit-raft"],
    deps = [
        "//apps/raft/cli:local_cluster",
        "//tests/apps:program_checks",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "commands_test",
    size = "medium",
    srcs = ["commands_test.cc"],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        ":nodes_test",
        "//tests:effort",
    ],
)

flit_test(
    name = "durability_test",
    size = "medium",
    srcs = ["durability_test.cc"],
    data = ["cluster-0.1.tar.gz"],
    # Where it is set, a system that forbids namespaces fails the test instead of skipping it.
    env_inherit = ["CI"],
    deps = [
        ":nodes_test",
        "//tests/process:namespaces",
    ],
)

flit_test(
    name = "operating_test",
    size = "medium",
    srcs = [
        "backup_test.cc",
        "members_test.cc",
        "observing_test.cc",
    ],
    data = ["backup-0.2.bin"],
    deps = [
        ":nodes_test",
        "//apps/raft:server",
    ],
)
