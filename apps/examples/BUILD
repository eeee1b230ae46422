# Whole programs, each with both its ends on loopback. docs/guide.md walks through them.

load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

package(default_visibility = ["//visibility:public"])

flit_library(
    name = "listen",
    hdrs = ["listen.h"],
    visibility = ["//apps/examples:__subpackages__"],
    deps = ["//rpc"],
)

flit_library(
    name = "or_exit",
    hdrs = ["or_exit.h"],
    visibility = ["//apps/examples:__subpackages__"],
    deps = ["@flit_system//:absl"],
)

[flit_binary(
    name = "example-" + name,
    srcs = [name + ".cc"],
    deps = [
        ":or_exit",
        "//rpc",
    ],
) for name in [
    "epoll",
    "proxy",
    "replicas",
    "shards",
]]

flit_binary(
    name = "example-blocks",
    srcs = ["blocks.cc"],
    deps = [
        ":or_exit",
        "//rpc",
        "//transport/verbs",
    ],
)
