load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "http",
    srcs = ["http_listener.cc"],
    hdrs = ["http_listener.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//rpc",
        "@flit_system//:microhttpd",
    ],
)
