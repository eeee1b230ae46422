load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_binary(
    name = "flit-pm",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

flit_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/pm:service",
        "//apps/pm/rdma",
        "//apps/startup",
    ],
)
