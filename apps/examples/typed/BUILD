load("//tools/bazel:defs.bzl", "flit_binary")
load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "greeter",
    srcs = ["greeter.proto"],
    visibility = ["//tests/docs:__pkg__"],
)

flit_binary(
    name = "example-typed",
    srcs = ["typed.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":greeter",
        "//apps/examples:listen",
        "//apps/examples:or_exit",
        "//rpc",
    ],
)
