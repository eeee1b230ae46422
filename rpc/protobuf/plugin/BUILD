load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

# Another workspace's --cxxopt does not reach the tools of its build.
STANDARD = ["-std=c++20"]

flit_binary(
    name = "protoc-gen-flit",
    srcs = ["main.cc"],
    copts = STANDARD,
    visibility = ["//visibility:public"],
    deps = [":generator"],
)

# It uses none of Flit, which would otherwise be compiled again for the machine that builds.
flit_library(
    name = "generator",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = STANDARD,
    deps = [
        "@flit_system//:absl",
        "@flit_system//:libprotoc",
    ],
)
