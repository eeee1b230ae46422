load("//tools/bazel:defs.bzl", "flit_library")

# What the code from protoc-gen-flit needs. Only responder.h, streams.h and method_id.h are
# public.
flit_library(
    name = "protobuf",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//rpc",
        "@flit_system//:protobuf",
    ],
)
