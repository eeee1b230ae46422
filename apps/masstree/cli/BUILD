load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

# These read and write pairs as text. Tests use them too.
FORMATS = [
    "csv_quotes.cc",
    "escapes.cc",
    "header_row.cc",
    "lines.cc",
    "pair_file.cc",
]

flit_binary(
    name = "flit-masstree",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

flit_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"] + FORMATS,
    ),
    deps = [
        ":formats",
        "//apps/masstree:service",
        "//apps/masstree/bench",
        "//apps/startup",
    ],
)

flit_library(
    name = "formats",
    srcs = FORMATS,
    hdrs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//apps/cli",
        "//apps/masstree:client",
    ],
)
