load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "fixtures",
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/masstree:client",
        "//apps/masstree:service",
        "//tests:effort",
        "//tests/apps:seeds",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "store_test",
    srcs = [
        "bench_test.cc",
        "service_test.cc",
        "tree_test.cc",
    ],
    deps = [
        ":fixtures",
        "//apps/masstree/bench",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "threads_test",
    size = "medium",
    srcs = [
        "concurrency_test.cc",
        "workers_test.cc",
    ],
    tags = ["threaded"],
    deps = [":fixtures"],
)
