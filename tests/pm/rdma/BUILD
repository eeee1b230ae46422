load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "ordering_test",
    srcs = ["ordering_test.cc"],
    deps = [
        "//apps/pm/rdma:ordering",
        "//tests/rpc:support",
    ],
)

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    deps = [
        "//apps/pm/rdma:ordering",
        "//transport/verbs:channel",
    ],
)
