# What `flit-bench mesh` needs beside the calls: who takes part, and how they keep in step.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "mesh",
    srcs = [
        "barrier.cc",
        "hosts.cc",
        "rank.cc",
    ],
    hdrs = [
        "barrier.h",
        "hosts.h",
        "rank.h",
    ],
    visibility = [
        "//apps/bench:__pkg__",
        "//tests/apps:__pkg__",
    ],
    deps = [
        "//apps/bench:calls",
        "//apps/common:basics",
        "//apps/common:input",
        "//rpc",
        "@flit_system//:absl",
    ],
)
