load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "snippets_test",
    srcs = [
        "context_test.cc",
        "snippets_test.cc",
        "typed_test.cc",
    ],
    # A snippet names what it does not use.
    copts = ["-Wno-unused-parameter"],
    deps = [
        "//apps/examples/typed:greeter",
        "//apps/pm:client",
        "//apps/pm:service",
        "//apps/pm/rdma",
        "//rpc",
        "//rpc/http",
        "//rpc/security",
        "//tests/process:namespaces",
        "//transport/dpdk",
        "//transport/sim",
        "//transport/verbs",
    ],
)
