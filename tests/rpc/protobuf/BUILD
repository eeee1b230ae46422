load("//tools/bazel:defs.bzl", "flit_test")
load("//tools/bazel:proto.bzl", "flit_proto_library")
load(":built_tool.bzl", "built_tool")

flit_proto_library(
    name = "protos",
    testonly = True,
    srcs = [
        "keywords.proto",
        "lite.proto",
        "no_package.proto",
        "store.proto",
        "streaming.proto",
    ],
    deps = ["//tests/rpc/protobuf/imported"],
)

flit_test(
    name = "services_test",
    size = "medium",
    srcs = [
        "calls_test.cc",
        "loopback.h",
        "names_test.cc",
        "reflection_test.cc",
        "replicas_test.cc",
        "streams_test.cc",
        "text_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        ":protos",
        "//apps/schema:inspection",
        "//tests/rpc:support",
        "//tests/rpc/security:test_keys",
    ],
)

built_tool(
    name = "plugin",
    tool = "//rpc/protobuf/plugin:protoc-gen-flit",
)

flit_test(
    name = "programs_test",
    size = "medium",
    srcs = ["programs_test.cc"],
    data = [
        "streaming.proto",
        ":plugin",
        "//apps/bench:flit-bench",
        "//apps/examples/typed:example-typed",
        "//apps/examples/watch:example-watch",
    ],
    # Both ends of the benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        "//tests:effort",
        "//tests/apps:program_checks",
    ],
)
