load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "server_test",
    testonly = True,
    hdrs = ["server_test.h"],
    data = ["//apps/masstree/cli:flit-masstree"],
    deps = [
        "//apps/common:basics",
        "//tests/apps:program_checks",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "formats_test",
    srcs = ["formats_test.cc"],
    deps = [
        "//apps/masstree/cli:formats",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "commands_test",
    size = "medium",
    srcs = ["commands_test.cc"],
    deps = [
        ":server_test",
        "//apps/masstree:wire",
    ],
)

flit_test(
    name = "load_test",
    size = "medium",
    srcs = ["load_test.cc"],
    deps = [
        ":server_test",
        "//apps/common:memory_allowance",
        "//apps/masstree:service",
        "//tests:effort",
    ],
)

flit_test(
    name = "bench_test",
    size = "medium",
    srcs = ["bench_test.cc"],
    deps = [":server_test"],
)
