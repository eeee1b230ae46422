load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "imported",
    testonly = True,
    srcs = ["no-services.proto"],
    visibility = ["//tests/rpc/protobuf:__pkg__"],
)
