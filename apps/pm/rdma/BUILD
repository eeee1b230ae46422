load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "rdma",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//apps/pm:client",
        "//apps/pm:protocol",
        "//apps/support",
        "//transport/verbs:connection",
    ],
)
