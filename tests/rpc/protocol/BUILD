load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "protocol_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//rpc:protocol",
        "//tests/sim:dice",
    ],
)
