load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "simulated_test",
    size = "medium",
    srcs = [
        "balancing_test.cc",
        "context_test.cc",
        "random_faults_test.cc",
        "retries_test.cc",
        "sim_replicas.h",
    ],
    deps = [
        "//tests:effort",
        "//tests/rpc/security:test_keys",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "servers_test",
    size = "medium",
    srcs = ["servers_test.cc"],
    tags = ["threaded"],
    deps = [
        "//tests/rpc:support",
        "//tests/rpc/security:test_keys",
    ],
)

flit_test(
    name = "discovery_test",
    srcs = ["discovery_test.cc"],
    deps = [
        "//tests/process:namespaces",
        "//tests/rpc:support",
    ],
)
