# Macros and repository rules. See defs.bzl for the ones that BUILD files use.

load(":precompile.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

# Only Flit's own .bazelrc sets these, so a project that depends on Flit precompiles nothing.
[config_setting(
    name = "precompile_for_" + compiler,
    define_values = {"flit_precompile": compiler},
) for compiler in ("clang", "gcc")]

config_setting(
    name = "file_by_file",
    define_values = {"flit_join": "false"},
)

precompiled_header(
    name = "common_headers",
    header = "common_headers.h",
    tags = ["manual"],
)

precompiled_header(
    name = "test_headers",
    copts = ["-O0"],
    header = "test_headers.h",
    includes = ["common_headers.h"],
    tags = ["manual"],
    deps = ["@flit_system//:gtest"],
)

genrule(
    name = "tidy_headers",
    srcs = [
        "common_headers.h",
        "test_headers.h",
    ],
    outs = ["tidy_headers.pch"],
    # Through a pipe, or the result would name files in a sandbox that is gone.
    cmd = "cat $(SRCS) | grep -v common_headers.h | " +
          "clang++-19 -std=c++20 -fpch-instantiate-templates -x c++-header - -o $@",
    tags = ["manual"],
)

genrule(
    name = "tidy_plugin",
    srcs = ["own_code_only.cc"],
    outs = ["own_code_only.so"],
    cmd = "clang++-19 -std=c++17 -Wall -Werror -fPIC -shared -isystem /usr/lib/llvm-19/include $< -o $@",
    tags = ["manual"],
)
