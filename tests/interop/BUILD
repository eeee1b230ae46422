# flit-cli and flit-gateway as their users run them, with Python's gRPC as the other side.

load("//tools/bazel:defs.bzl", "flit_binary")
load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "protos",
    testonly = True,
    srcs = glob(["*.proto"]),
)

flit_binary(
    name = "server",
    srcs = glob(["*.cc", "*.h"]),
    copts = ["-O0"],
    deps = [
        ":protos",
        "//apps/cli:command_line",
        "//rpc/security",
    ],
)

[sh_test(
    name = test[:-len(".py")],
    size = "medium",
    srcs = [test],
    data = glob(["*.proto", "*.py"], exclude = ["*_test.py"]) + [
        ":server",
        "//apps/gateway:flit-gateway",
        "//apps/shell:flit-cli",
    ],
) for test in glob(["*_test.py"])]
