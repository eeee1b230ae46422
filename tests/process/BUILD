load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_test")

flit_library(
    name = "namespaces",
    srcs = ["namespaces.cc"],
    hdrs = ["namespaces.h"],
)

flit_binary(
    name = "peer",
    srcs = ["peer.cc"],
    deps = [
        "//apps/harness",
        "//tests/rpc:support",
    ],
)

flit_test(
    name = "faults_test",
    size = "medium",
    srcs = [
        "faults_test.cc",
        "routed_network.cc",
        "routed_network.h",
    ],
    data = [":peer"],
    # Where it is set, a system that forbids namespaces fails the test instead of skipping it.
    env_inherit = ["CI"],
    deps = [
        ":namespaces",
        "//apps/harness",
    ],
)

flit_test(
    name = "rails_test",
    size = "medium",
    srcs = ["rails_test.cc"],
    env_inherit = ["CI"],
    deps = [
        ":namespaces",
        "//tests/rpc:support",
    ],
)
