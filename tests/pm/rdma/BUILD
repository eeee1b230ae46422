load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "rdma_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//apps/pm/rdma",
        "//tests/rpc:support",
    ],
)
