load("//tools/bazel:version.bzl", "version_library")

exports_files([
    ".clang-tidy",
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
])

filegroup(
    name = "manual",
    srcs = glob(["docs/*.md"]),
    visibility = ["//visibility:public"],
)

filegroup(
    name = "services_manual",
    srcs = glob(["docs/services/*.md"]),
    visibility = ["//visibility:public"],
)

filegroup(
    name = "plots",
    srcs = glob(["docs/plots/*"]),
    visibility = ["//packaging:__pkg__"],
)

# "flit/version.h", which defines flit::kVersion.
version_library(
    name = "version",
    visibility = ["//visibility:public"],
)
