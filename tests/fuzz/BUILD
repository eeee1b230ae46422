load("//tools/bazel:defs.bzl", "flit_library")
load(":fuzzer.bzl", "flit_fuzzer")

flit_library(
    name = "support",
    srcs = [
        "forger.cc",
        "stream_forger.cc",
    ],
    hdrs = [
        "forger.h",
        "input.h",
        "stream_forger.h",
    ],
    deps = [
        "//rpc:protocol",
        "//transport/sim",
    ],
)

flit_fuzzer(
    name = "decoder_fuzzer",
    runs = 3000000,
    deps = [
        ":support",
        "//rpc/security",
    ],
)

flit_fuzzer(
    name = "endpoint_fuzzer",
    runs = 10000,
    deps = [
        ":support",
        "//rpc",
        "//tests/rpc/security:test_keys",
    ],
)

flit_fuzzer(
    name = "rings_fuzzer",
    runs = 10000,
    deps = [
        ":support",
        "//tests/transport/shm:rogue",
    ],
)
