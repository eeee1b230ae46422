load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "base_test",
    srcs = ["base_test.cc"],
    deps = ["//tests/sim:support"],
)
