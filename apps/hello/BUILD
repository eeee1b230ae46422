load("//tools/bazel:defs.bzl", "flit_binary")

package(default_visibility = ["//visibility:public"])

flit_binary(
    name = "hello-server",
    srcs = ["server.cc"],
    deps = ["//rpc"],
)

flit_binary(
    name = "hello-client",
    srcs = ["client.cc"],
    deps = ["//rpc"],
)
