load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "awkward_keys",
    testonly = True,
    hdrs = ["awkward_keys.h"],
    deps = ["//tests/sim:dice"],
)

flit_test(
    name = "tree_test",
    srcs = ["tree_test.cc"],
    deps = [
        ":awkward_keys",
        "//apps/masstree:tree",
        "//tests:effort",
    ],
)

flit_test(
    name = "concurrency_test",
    size = "medium",
    srcs = ["concurrency_test.cc"],
    tags = ["threaded"],
    deps = [
        ":awkward_keys",
        "//apps/masstree:tree",
        "//tests:effort",
    ],
)

flit_library(
    name = "served_tree",
    testonly = True,
    hdrs = ["served_tree.h"],
    deps = [
        "//apps/masstree:client",
        "//apps/masstree:service",
        "//tests/sim:open_on",
        "@flit_system//:gtest",
    ],
)

flit_test(
    name = "service_test",
    srcs = [
        "bench_test.cc",
        "service_test.cc",
    ],
    deps = [
        ":served_tree",
        "//apps/masstree/bench",
        "//tests/rpc:status_is",
    ],
)

flit_test(
    name = "workers_test",
    srcs = ["workers_test.cc"],
    tags = ["threaded"],
    deps = [
        "//apps/masstree:client",
        "//apps/masstree:service",
    ],
)
