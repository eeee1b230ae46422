load("//tools/bazel:defs.bzl", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_test_library(
    name = "tour",
    srcs = ["tour.cc"],
    hdrs = glob(["*.h"]),
    data = ["//apps/masstree/cli:flit-masstree"],
    deps = ["//tests/apps:program_checks"],
)

flit_test(
    name = "dpdk_test",
    size = "medium",
    srcs = ["dpdk_test.cc"],
    # Both ends of a memif pair poll without pause.
    tags = ["cpu:2"],
    deps = [":tour"],
)

flit_vm_test(
    name = "verbs_test",
    srcs = ["verbs_test.cc"],
    data = ["//apps/masstree/cli:flit-masstree"],
    deps = [":tour"],
)
