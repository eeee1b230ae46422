load("//tools/bazel:version.bzl", "version_library")

exports_files([".clang-tidy"])

# "flit/version.h", which defines flit::kVersion.
version_library(
    name = "version",
    visibility = ["//visibility:public"],
)
