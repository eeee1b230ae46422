load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    deps = [
        "//apps/bench:figures",
        "//apps/bench:workload",
        "//apps/bench/floor",
        "//apps/common:basics",
    ],
)

flit_test(
    name = "programs_test",
    size = "medium",
    srcs = ["programs_test.cc"],
    data = [
        "//apps/bench:flit-bench",
        "//apps/hello:hello-client",
        "//apps/hello:hello-server",
    ],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        "//apps/bench:calls",
        "//apps/common:basics",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "incast_test",
    size = "medium",
    srcs = ["incast_test.cc"],
    deps = ["//apps/bench:incast"],
)
