# Instructions for each small call. The budgets hold for Debian 12's GCC, so only
# `tools/test --config=cost` runs the test.

load("//tools/bazel:defs.bzl", "flit_binary", "flit_test")

flit_binary(
    name = "small-calls",
    srcs = ["small_calls.cc"],
    deps = [
        "//rpc",
        "//tests/transport:memif_pair",
        "//transport",
        "//transport/udp",
    ],
)

flit_test(
    name = "budget_test",
    size = "medium",
    srcs = ["budget_test.cc"],
    data = [":small-calls"],
    tags = ["cost"],
    deps = [
        "//tests/apps:program_checks",
        "@flit_system//:absl",
    ],
)
