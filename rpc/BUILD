# tools/layers holds each folder to the layers below it. The folders are compiled as few units, so
# that the fast path is inlined across them.

load("//tools/bazel:defs.bzl", "flit_library")

package_group(
    name = "internal",
    packages = [
        "//rpc/...",
        "//tests/...",
    ],
)

# The public types that every folder here may use.
VOCABULARY = [name + ".h" for name in "bulk call function method msg_buf options stats".split(" ")]

# Joining neighbouring fields into one wide load stalls the processor when they were stored apart.
SCALAR = ["-fno-tree-slp-vectorize"]

PROTOCOL = "context wire memory link handshake transfer rdma server client".split(" ")

flit_library(
    name = "rpc",
    srcs = glob(["cluster/*.cc"]),
    hdrs = glob(["cluster/*.h"]),
    copts = SCALAR,
    visibility = ["//visibility:public"],
    deps = [":core"],
)

flit_library(
    name = "core",
    srcs = glob(["api/*.cc", "runtime/*.cc", "streams/*.cc"]),
    copts = SCALAR,
    hdrs = glob(["*.h", "api/*.h", "runtime/*.h", "streams/*.h"], exclude = VOCABULARY),
    visibility = [":internal"],
    deps = [
        ":protocol",
        "//transport/shm",
    ],
)

flit_library(
    name = "protocol",
    srcs = glob([folder + "/*.cc" for folder in PROTOCOL]),
    hdrs = VOCABULARY + glob([folder + "/*.h" for folder in PROTOCOL]),
    copts = SCALAR,
    visibility = [":internal"],
    deps = [
        "//cc",
        "//transport",
    ],
)
