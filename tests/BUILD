load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "effort",
    hdrs = ["effort.h"],
)

flit_library(
    name = "hex",
    hdrs = ["hex.h"],
    deps = ["@flit_system//:absl"],
)

sh_test(
    name = "layers_check_test",
    size = "small",
    srcs = ["layers_test"],
    data = ["//tools:layers"],
)
