# A program's flags, input, output and signals.

load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = ["//:__subpackages__"])

flit_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = ["command_line.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["command_line.h", "key_operands.h"],
    ),
    deps = [
        "//apps/disk",
        "@flit_system//:json",
    ],
)

# Separate, because CLI11 is slow to compile and most tests do not need it.
flit_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h", "key_operands.h"],
    deps = [
        ":cli",
        "//:version",
        "@flit_system//:cli11",
    ],
)
