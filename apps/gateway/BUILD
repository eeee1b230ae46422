# flit-gateway, which joins gRPC and Flit. No library may depend on it, since it links gRPC. See
# docs/flit-gateway.md.

load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")
load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "protos",
    srcs = glob(["*.proto"]),
)

flit_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = ["//apps/compare:__pkg__"],
    deps = [
        ":protos",
        "//apps/schema",
        "//apps/startup",
        "@flit_system//:grpc",
        "@flit_system//:libcrypto",
    ],
)

flit_binary(
    name = "flit-gateway",
    srcs = glob(["*.cc"]),
    visibility = ["//visibility:public"],
    deps = [":headers"],
)
