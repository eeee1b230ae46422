load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_binary(
    name = "flit-masstree",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//apps/common:command_line",
    ],
)

flit_library(
    name = "commands",
    srcs = [
        "bench_command.cc",
        "connection.cc",
        "demo_command.cc",
        "key_commands.cc",
        "load_command.cc",
        "put_all.cc",
        "scan_command.cc",
        "serve_command.cc",
    ],
    hdrs = [
        "blocking.h",
        "commands.h",
        "connection.h",
        "put_all.h",
    ],
    deps = [
        ":formats",
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:input",
        "//apps/common:memory_allowance",
        "//apps/common:narration",
        "//apps/common:services",
        "//apps/common:storing_server",
        "//apps/common:transport_flags",
        "//apps/masstree:client",
        "//apps/masstree:service",
        "//apps/masstree:tree",
        "//apps/masstree/bench",
        "//rpc",
        "@flit_system//:absl",
    ],
)

# Pairs as text.
flit_library(
    name = "formats",
    srcs = [
        "csv_quotes.cc",
        "escapes.cc",
        "header_row.cc",
        "json.cc",
        "lines.cc",
        "pair_file.cc",
    ],
    hdrs = [
        "csv_quotes.h",
        "escapes.h",
        "header_row.h",
        "json.h",
        "lines.h",
        "pair_file.h",
    ],
    visibility = ["//tests/masstree:__subpackages__"],
    deps = [
        "//apps/common:basics",
        "//apps/common:input",
        "//apps/common:memory_allowance",
        "//apps/masstree:wire",
        "@flit_system//:absl",
        "@flit_system//:json",
    ],
)
