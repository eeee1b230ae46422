# What Flit's programs share.

load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [
    "//apps:__subpackages__",
    "//tests:__subpackages__",
])

flit_library(
    name = "errors",
    srcs = ["errors.cc"],
    hdrs = [
        "errors.h",
        "file_descriptor.h",
    ],
    deps = ["@flit_system//:absl"],
)

# Needs none of the library.
flit_library(
    name = "basics",
    srcs = [
        "child_process.cc",
        "cpus.cc",
        "histogram.cc",
        "line_queue.cc",
        "listening.cc",
        "own_server.cc",
        "plot.cc",
        "progress.cc",
        "report.cc",
        "server_output.cc",
        "server_process.cc",
        "stop_signal.cc",
        "temporary_directory.cc",
        "units.cc",
    ],
    hdrs = [
        "child_process.h",
        "cpus.h",
        "histogram.h",
        "line_queue.h",
        "listening.h",
        "median.h",
        "output.h",
        "own_server.h",
        "plot.h",
        "progress.h",
        "report.h",
        "server_output.h",
        "server_process.h",
        "stop_signal.h",
        "temporary_directory.h",
        "units.h",
    ],
    deps = [
        ":errors",
        ":file_io",
        "//rpc",
        "@flit_system//:absl",
        "@flit_system//:json",
    ],
)

flit_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    deps = [
        ":basics",
        "//:version",
        "//rpc",
        "@flit_system//:absl",
        "@flit_system//:cli11",
    ],
)

flit_library(
    name = "transport_flags",
    srcs = [
        "client_flags.cc",
        "memif.cc",
        "server_flags.cc",
        "transport_flags.cc",
        "verbs_flags.cc",
    ],
    hdrs = [
        "client_flags.h",
        "memif.h",
        "server_flags.h",
        "transport_flags.h",
        "verbs_flags.h",
    ],
    deps = [
        ":basics",
        ":command_line",
        ":key_flags",
        "//rpc",
        "//transport/dpdk",
        "//transport/verbs",
        "//transport/verbs:device",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "metrics_server",
    srcs = ["metrics_server.cc"],
    hdrs = ["metrics_server.h"],
    deps = [
        ":basics",
        ":command_line",
        "//rpc",
        "@flit_system//:microhttpd",
    ],
)

flit_library(
    name = "storing_server",
    srcs = ["storing_server.cc"],
    hdrs = ["storing_server.h"],
    deps = [
        ":basics",
        ":command_line",
        ":metrics_server",
        ":transport_flags",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "key_flags",
    srcs = ["key_flags.cc"],
    hdrs = ["key_flags.h"],
    deps = [
        ":basics",
        ":command_line",
        "//rpc/security",
        "@flit_system//:absl",
    ],
)

# For the services' libraries, which must not need what only programs do.
flit_library(
    name = "services",
    srcs = ["background.cc"],
    hdrs = [
        "background.h",
        "bytes.h",
        "later.h",
        "random_number.h",
    ],
    deps = ["//rpc"],
)

flit_library(
    name = "crc32c",
    srcs = ["crc32c.cc"],
    hdrs = ["crc32c.h"],
    deps = ["@flit_system//:isal"],
)

flit_library(
    name = "file_io",
    srcs = [
        "file_io.cc",
        "volatile_memory.cc",
    ],
    hdrs = ["file_io.h"],
    deps = [
        ":errors",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "memory_allowance",
    srcs = ["memory_allowance.cc"],
    hdrs = ["memory_allowance.h"],
    deps = ["@flit_system//:absl"],
)

flit_library(
    name = "input",
    srcs = [
        "input.cc",
        "text_lines.cc",
    ],
    hdrs = [
        "input.h",
        "text_lines.h",
    ],
    deps = [
        ":basics",
        ":file_io",
        ":services",
    ],
)

flit_library(
    name = "comparison",
    srcs = ["comparison.cc"],
    hdrs = ["comparison.h"],
    deps = [":basics"],
)

flit_library(
    name = "plain_call",
    hdrs = ["plain_call.h"],
    deps = [
        ":services",
        "//rpc",
    ],
)

flit_library(
    name = "narration",
    srcs = ["narration.cc"],
    hdrs = ["narration.h"],
    deps = [":basics"],
)
