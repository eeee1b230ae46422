# What tools/package ships. Only the headers named here are installed.

load("//tools/bazel:system.bzl", "ABSEIL_MODULES")
load(":prefix.bzl", "cmake_components", "component", "prefix")

component(
    name = "flit",
    description = "RPC for datacenters, over kernel UDP",
    headers = [
        "base/log_sink.h",
        "rpc/*.h",
        "rpc/cluster/replica_channel.h",
        "rpc/cluster/replica_set.h",
        "rpc/cluster/replicas.h",
        "rpc/context/*.h",
        "transport/time.h",
        "version.h",
    ],
    modules = ABSEIL_MODULES + ["libcares"],
    deps = [
        "//:version",
        "//rpc",
    ],
)

component(
    name = "protobuf",
    description = "What Flit's typed services need",
    headers = ["rpc/protobuf/*.h"],
    modules = ["protobuf"],
    requires = [":flit"],
    deps = ["//rpc/protobuf"],
)

component(
    name = "security",
    description = "Pre-shared keys for Flit",
    headers = ["rpc/security/keyring.h"],
    modules = ["libcrypto"],
    requires = [":flit"],
    deps = ["//rpc/security"],
)

component(
    name = "http",
    description = "Metrics and readiness of a Flit server, over HTTP",
    headers = ["rpc/http/http_listener.h"],
    modules = ["libmicrohttpd"],
    requires = [":flit"],
    deps = ["//rpc/http"],
)

component(
    name = "dpdk",
    description = "Flit's DPDK transport",
    headers = ["transport/dpdk/dpdk.h"],
    modules = [
        "libbpf",
        "libdpdk",
    ],
    requires = [":flit"],
    deps = ["//transport/dpdk"],
)

component(
    name = "verbs",
    description = "Flit's InfiniBand and RoCE transport",
    headers = ["transport/verbs/verbs.h"],
    modules = ["libibverbs"],
    requires = [":flit"],
    deps = ["//transport/verbs"],
)

component(
    name = "sim",
    description = "Flit's simulated network",
    headers = [
        "transport/sim/network.h",
        "transport/sim/options.h",
    ],
    requires = [":flit"],
    deps = ["//transport/sim"],
)

component(
    name = "pm",
    description = "Remote persistent memory on Flit",
    headers = ["apps/pm/*.h"],
    modules = [
        "libisal",
        "libpmem2",
        "libxxhash",
    ],
    requires = [":flit"],
    deps = [
        "//apps/pm:client",
        "//apps/pm:service",
    ],
)

component(
    name = "pm-rdma",
    description = "The RDMA paths of Flit's persistent memory",
    headers = ["apps/pm/rdma/rdma.h"],
    requires = [
        ":pm",
        ":verbs",
    ],
    deps = ["//apps/pm/rdma"],
)

component(
    name = "erpc",
    description = "eRPC's API on Flit",
    headers = [
        "rpc/erpc/include/*.h",
        "rpc/erpc/include/erpc/*.h",
        "rpc/erpc/include/util/*.h",
    ],
    include = "include/flit/rpc/erpc/include",
    requires = [":flit"],
    deps = ["//rpc/erpc"],
)

ERPC_PARTS = [
    "dpdk",
    "security",
    "verbs",
]

[component(
    name = "erpc-" + part,
    always_link = True,
    description = "Lets eRPC's API use flit-" + part,
    requires = [
        ":erpc",
        ":" + part,
    ],
    deps = ["//rpc/erpc:" + part],
) for part in ERPC_PARTS]

COMPONENTS = [
    ":flit",
    ":protobuf",
    ":security",
    ":http",
    ":dpdk",
    ":verbs",
    ":sim",
    ":pm",
    ":pm-rdma",
    ":erpc",
] + [":erpc-" + part for part in ERPC_PARTS]

prefix(
    name = "prefix",
    cmake_templates = glob(["*.cmake.in"]),
    components = COMPONENTS,
    data = {
        "flit-component.cmake": "lib/cmake/flit",
        "flit-proto.cmake": "lib/cmake/flit",
        "//:manual": "share/doc/flit/docs",
        "//:plots": "share/doc/flit/docs/plots",
        "//:services_manual": "share/doc/flit/docs/services",
        "//:CHANGELOG.md": "share/doc/flit",
        "//:LICENSE": "share/doc/flit",
        "//:README.md": "share/doc/flit",
        "//tools:flit.lua": "share/flit",
    },
    programs = [
        "//apps/bench:flit-bench",
        "//apps/masstree/cli:flit-masstree",
        "//apps/pm/cli:flit-pm",
        "//apps/raft/cli:flit-raft",
        "//apps/shell:flit-cli",
        "//rpc/protobuf/plugin:protoc-gen-flit",
    ],
)

cmake_components(
    name = "cmake_components",
    out = "current_components.cmake",
    components = COMPONENTS,
    plugin = "//rpc/protobuf/plugin:protoc-gen-flit",
)

sh_test(
    name = "components_test",
    size = "small",
    srcs = ["check_components"],
    data = [
        "components.cmake",
        "current_components.cmake",
    ],
)

sh_binary(
    name = "update_components",
    srcs = ["check_components"],
    data = ["current_components.cmake"],
)
