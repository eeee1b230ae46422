load("//tools/bazel:defs.bzl", "flit_binary")
load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "settings",
    srcs = ["settings.proto"],
)

flit_binary(
    name = "example-watch",
    srcs = ["watch.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":settings",
        "//apps/examples:listen",
        "//apps/examples:or_exit",
        "//rpc",
    ],
)
