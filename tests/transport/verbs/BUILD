load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_vm_test(
    name = "contract_test",
    srcs = ["contract_test.cc"],
    # The contract sends datagrams of Ethernet's size. This gives an RDMA MTU of 4096.
    vm_options = [
        "--mtu",
        "4200",
    ],
    deps = [
        "//tests/transport:contract",
        "//transport/verbs:datagrams",
    ],
)

flit_vm_test(
    name = "conformance_test",
    timeout = "long",
    srcs = ["conformance_test.cc"],
    # An emulated processor pays by the packet, and the suite moves hundreds of megabytes.
    vm_options = [
        "--mtu",
        "4200",
    ],
    deps = [
        "//tests/rpc:conformance",
        "//transport/verbs",
    ],
)
