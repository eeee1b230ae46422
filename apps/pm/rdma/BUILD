load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "rdma",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//apps/pm:client",
        "//transport/verbs:connection",
    ],
)
