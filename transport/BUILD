load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [":internal"])

# Who may use the interface between calls and datagrams. Programs go through //rpc.
package_group(
    name = "internal",
    packages = [
        "//rpc/...",
        "//tests/...",
        "//transport/...",
    ],
)

flit_library(
    name = "time",
    hdrs = ["time.h"],
    visibility = ["//visibility:public"],
)

flit_library(
    name = "transport",
    srcs = [
        "address.cc",
        "descriptor.cc",
        "die.cc",
        "fast_clock.cc",
        "fork.cc",
        "rail_set.cc",
        "registry.cc",
        "thread.cc",
        "transport.cc",
    ],
    hdrs = [
        "address.h",
        "descriptor.h",
        "die.h",
        "fast_clock.h",
        "fork.h",
        "rail_set.h",
        "rdma_queue.h",
        "registry.h",
        "text.h",
        "thread.h",
        "transport.h",
    ],
    deps = [
        ":time",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "privileges",
    srcs = ["privileges.cc"],
    hdrs = ["privileges.h"],
    visibility = [
        ":internal",
        "//apps/bench/doctor:__pkg__",
    ],
)

flit_library(
    name = "lossy",
    srcs = ["lossy.cc"],
    hdrs = ["lossy.h"],
    deps = [":forwarding"],
)

flit_library(
    name = "forwarding",
    hdrs = ["forwarding.h"],
    deps = [":transport"],
)
