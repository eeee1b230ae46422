load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "fixture",
    hdrs = glob(["*.h"]),
    deps = ["//tests/apps:program_checks"],
)

flit_test(
    name = "commands_test",
    size = "medium",
    srcs = glob(["*.cc"]),
    data = ["//apps/masstree/cli:flit-masstree"],
    deps = [
        ":fixture",
        "//apps/masstree:service",
        "//apps/masstree/cli:formats",
        "//tests:effort",
    ],
)
