# eRPC's API. docs/erpc.md says how to use it.

load("//tools/bazel:defs.bzl", "flit_library")
load(":object.bzl", "linked_object")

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
    hdrs = glob([
        "*.h",
        "nesting/*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//rpc",
    ],
)

# Each adds a choice for FLIT_ERPC_TRANSPORT, or FLIT_ERPC_KEY_FILE.
[flit_library(
    name = part,
    srcs = [part + "_starter.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":erpc",
        "//%s/%s" % ("rpc" if part == "security" else "transport", part),
    ],
    alwayslink = True,
) for part in ("dpdk", "security", "verbs")]

[linked_object(
    name = name,
    deps = deps,
) for name, deps in {
    "flit_erpc": [":erpc"],
    "flit_erpc_dpdk": [":dpdk", ":security"],
    "flit_erpc_security": [":security"],
    "flit_erpc_verbs": [":security", ":verbs"],
}.items()]
