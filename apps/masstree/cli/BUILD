load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

# These read and write pairs as text. Tests use them too.
FORMATS = [
    "csv_quotes.cc",
    "header_row.cc",
    "lines.cc",
    "pair_file.cc",
]

flit_binary(
    name = "flit-masstree",
    srcs = glob(
        ["*.cc"],
        exclude = FORMATS,
    ),
    visibility = ["//visibility:public"],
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
