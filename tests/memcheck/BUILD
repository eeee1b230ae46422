# The sanitizers see only Clang's code, so Valgrind watches what GCC makes of coroutines.

load("//tools/bazel:defs.bzl", "flit_binary")

[sh_test(
    name = name,
    srcs = ["run"],
    args = ["$(rootpath %s)" % program],
    data = [program],
    tags = ["memcheck"],
) for name, program in {
    "coroutine_test": "//tests/rpc:coroutine_test",
    "pm_test": "//tests/pm:stories_test",
}.items()]

flit_binary(
    name = "dead_frame",
    srcs = ["dead_frame.cc"],
    deps = ["//rpc"],
)

sh_test(
    name = "sees_dead_frame_test",
    size = "small",
    srcs = ["dead_frame_test"],
    args = [
        "$(rootpath run)",
        "$(rootpath :dead_frame)",
    ],
    data = [
        "run",
        ":dead_frame",
    ],
    tags = ["memcheck"],
)
