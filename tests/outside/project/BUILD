load("@flit//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "money",
    srcs = ["money.proto"],
)

flit_proto_library(
    name = "api",
    srcs = ["api/bank.proto"],
    deps = [":money"],
)

cc_binary(
    name = "bank",
    srcs = ["bank.cc"],
    deps = [
        ":api",
        "@flit//rpc",
    ],
)
