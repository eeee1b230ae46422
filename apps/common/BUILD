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
        "listening.cc",
        "plot.cc",
        "progress.cc",
        "report.cc",
        "stop_signal.cc",
        "units.cc",
    ],
    hdrs = [
        "child_process.h",
        "cpus.h",
        "histogram.h",
        "listening.h",
        "plot.h",
        "progress.h",
        "report.h",
        "stop_signal.h",
        "units.h",
    ],
    deps = [
        ":errors",
        "//transport:time",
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
        "memif.cc",
        "transport_flags.cc",
        "verbs_flags.cc",
    ],
    hdrs = [
        "memif.h",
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
        "//transport/verbs:survey",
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
        "@flit_system//:httplib",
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
    ],
    deps = ["//rpc"],
)

flit_library(
    name = "crc32c",
    srcs = ["crc32c.cc"],
    hdrs = ["crc32c.h"],
    deps = ["@flit_system//:isal"],
)
