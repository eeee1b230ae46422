# Flags that choose a transport and keys, and the code that starts a client or server from them.

load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "startup",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//apps/cli:command_line",
        "//apps/harness",
        "//rpc/http",
        "//rpc/security",
        "//transport/dpdk",
        "//transport/verbs",
    ],
)
