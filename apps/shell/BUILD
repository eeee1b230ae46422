# flit-cli, which calls and inspects a server from the shell. See docs/flit-cli.md.

load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/schema",
        "//apps/startup",
    ],
)

flit_binary(
    name = "flit-cli",
    srcs = glob(["*.cc"]),
    visibility = ["//visibility:public"],
    deps = [":headers"],
)
