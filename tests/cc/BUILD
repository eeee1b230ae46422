load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "cc_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//cc",
        "//tests/sim:support",
    ],
)
