load("//tools/bazel:defs.bzl", "flit_library", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "failover",
    testonly = True,
    srcs = ["failover.cc"],
    hdrs = ["failover.h"],
    deps = [
        "//apps/common:basics",
        "//tests/apps:run_program",
        "@flit_system//:absl",
        "@flit_system//:gtest",
    ],
)

flit_test(
    name = "dpdk_test",
    size = "medium",
    srcs = ["dpdk_test.cc"],
    data = ["//apps/raft/cli:flit-raft"],
    deps = [
        ":failover",
        "//tests/process:namespaces",
        "@flit_system//:absl",
    ],
)

flit_vm_test(
    name = "verbs_test",
    srcs = ["verbs_test.cc"],
    data = ["//apps/raft/cli:flit-raft"],
    deps = [":failover"],
)
