load("//tools/bazel:defs.bzl", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_test_library(
    name = "failover",
    srcs = ["failover.cc"],
    hdrs = glob(["*.h"]),
    data = ["//apps/raft/cli:flit-raft"],
    deps = ["//tests/apps:program_checks"],
)

flit_test(
    name = "dpdk_test",
    size = "medium",
    srcs = ["dpdk_test.cc"],
    deps = [
        ":failover",
        "//tests/process:namespaces",
    ],
)

flit_vm_test(
    name = "verbs_test",
    srcs = ["verbs_test.cc"],
    data = ["//apps/raft/cli:flit-raft"],
    deps = [":failover"],
)
