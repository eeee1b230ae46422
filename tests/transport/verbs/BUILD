load("//tools/bazel:defs.bzl", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

# The contract sends datagrams of Ethernet's size, and an emulated processor pays for each packet.
# This interface MTU gives an RDMA MTU of 4096.
flit_vm_test(
    name = "large_mtu_test",
    timeout = "long",
    srcs = [
        "conformance_test.cc",
        "contract_test.cc",
        "guest.h",
        "rdma_test.cc",
    ],
    vm_options = ["--mtu=4200"],
    deps = [
        "//tests/rpc:conformance",
        "//tests/rpc:support",
        "//tests/rpc/security:keyed_rig",
        "//tests/transport:contract",
        "//transport/verbs",
    ],
)

# The files run in this order. Each changes the guest's network more than the one before it.
flit_vm_test(
    name = "default_mtu_test",
    srcs = [
        "//tests/vm:guest_test.cc",
        "calls_test.cc",
        "transport_test.cc",
        "guest.h",
    ],
    vm_options = ["--env=GREETING=it's a test"],
    deps = [
        "//tests/rpc:support",
        "//tests/transport:peer",
        "//transport/verbs",
    ],
)

flit_vm_test(
    name = "shim_test",
    srcs = [
        "guest.h",
        "shim.cc",
        "shim.h",
        "shim_test.cc",
    ],
    vm_options = ["--mtu=4200"],
    deps = [
        "//tests/rpc:support",
        "//tests/transport:contract",
        "//transport/verbs",
    ],
)

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    deps = ["//transport/verbs"],
)
