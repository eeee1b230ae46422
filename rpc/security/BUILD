load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "security",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//rpc",
        "@flit_system//:libcrypto",
    ],
)
