# eRPC's API. docs/erpc.md says how to use it.

load("//tools/bazel:defs.bzl", "flit_library")
load(":object.bzl", "linked_object")

DEVICES = [
    "dpdk",
    "verbs",
]

# Included by eRPC's names, such as "rpc.h" and "util/timer.h".
cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"]),
    strip_include_prefix = "include",
)

# With kernel UDP alone.
flit_library(
    name = "erpc",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["*_starter.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//rpc",
        "@flit_system//:absl",
    ],
)

# Each adds a choice for FLIT_ERPC_TRANSPORT.
[flit_library(
    name = device,
    srcs = [device + "_starter.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":erpc",
        "//transport/" + device,
        "@flit_system//:absl",
    ],
    alwayslink = True,
) for device in DEVICES]

# Adds FLIT_ERPC_KEY_FILE.
flit_library(
    name = "security",
    srcs = ["security_starter.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":erpc",
        "//rpc/security",
    ],
    alwayslink = True,
)

linked_object(
    name = "flit_erpc_security",
    deps = [":security"],
)

linked_object(
    name = "flit_erpc",
    deps = [":erpc"],
)

[linked_object(
    name = "flit_erpc_" + device,
    deps = [
        ":security",
        ":" + device,
    ],
) for device in DEVICES]
