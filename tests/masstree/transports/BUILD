load("//tools/bazel:defs.bzl", "flit_library", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "tour",
    testonly = True,
    srcs = ["tour.cc"],
    hdrs = ["tour.h"],
    deps = [
        "//apps/common:basics",
        "//tests/apps:program_checks",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "dpdk_test",
    size = "medium",
    srcs = ["dpdk_test.cc"],
    data = ["//apps/masstree/cli:flit-masstree"],
    # Both ends of a memif pair poll without pause.
    tags = ["cpu:2"],
    deps = [
        ":tour",
        "//tests/apps:run_program",
    ],
)

flit_vm_test(
    name = "verbs_test",
    srcs = ["verbs_test.cc"],
    data = ["//apps/masstree/cli:flit-masstree"],
    deps = [":tour"],
)
