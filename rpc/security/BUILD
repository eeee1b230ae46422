load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "security",
    srcs = ["keyring.cc"],
    hdrs = ["keyring.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":parts",
        "//rpc",
    ],
)

flit_library(
    name = "parts",
    srcs = glob(
        ["*.cc"],
        exclude = ["keyring.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["keyring.h"],
    ),
    visibility = [
        "//apps/pm/cli:__pkg__",
        "//rpc:internal",
    ],
    deps = [
        "//rpc:protocol",
        "//transport",
        "@flit_system//:absl",
        "@flit_system//:libcrypto",
    ],
)
