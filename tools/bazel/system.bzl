"""@flit_system: the libraries installed on this machine, found with pkg-config.

Flags that a cc_library cannot pass on to its users, such as DPDK's -march, are in COPTS[name] of
@flit_system//:copts.bzl.

With --repo_env=FLIT_RDMA_CORE=PREFIX, "ibverbs" is the rdma-core installed there, and every other
library stays as it was.

With FLIT_WERROR=1 in the environment, as in Flit's own CI, warnings in Flit's code are errors.
"""

ABSEIL_MODULES = [
    "absl_status",
    "absl_statusor",
    "absl_strings",
    "absl_str_format",
    "absl_flat_hash_map",
    "absl_flat_hash_set",
    "absl_inlined_vector",
    "absl_cord",
    "absl_time",
]

# Target name: (pkg-config modules, the Debian package that has them).
_REQUIRED = {
    "absl": (ABSEIL_MODULES, "libabsl-dev"),
    "cares": (["libcares"], "libc-ares-dev"),
}

# Without one of these, `bazel build //...` skips the targets that need it.
_OPTIONAL = {
    "bpf": (["libbpf"], "libbpf-dev"),
    "cli11": (["CLI11"], "libcli11-dev"),
    "dpdk": (["libdpdk"], "libdpdk-dev"),
    "grpc": (["grpc++"], "libgrpc++-dev"),
    "gtest": (["gmock", "gtest"], "libgmock-dev"),
    "gtest_main": (["gtest_main", "gmock"], "libgmock-dev"),
    "ibverbs": (["libibverbs"], "libibverbs-dev"),
    "isal": (["libisal"], "libisal-dev"),
    "json": (["nlohmann_json"], "nlohmann-json3-dev"),
    "libcrypto": (["libcrypto"], "libssl-dev"),
    "microhttpd": (["libmicrohttpd"], "libmicrohttpd-dev"),
    "pmem2": (["libpmem2"], "libpmem2-dev"),
    "protobuf": (["protobuf"], "libprotobuf-dev"),
    "xxhash": (["libxxhash"], "libxxhash-dev"),
}

_PREAMBLE = """package(default_visibility = ["//visibility:public"])

# No platform has this value. Bazel 4 lacks @platforms//:incompatible.
constraint_setting(name = "installation")

constraint_value(name = "not_installed", constraint_setting = ":installation")
"""

_LIBRARY = """
cc_library(
    name = {name},
    hdrs = glob([directory + "/**/*.h" for directory in {includes}], allow_empty = True),
    defines = {defines},
    includes = {includes},
    linkopts = {linkopts},
    target_compatible_with = {constraints},
)
"""

def _query(ctx, option, modules):
    result = ctx.execute(["pkg-config", option] + modules)
    if result.return_code != 0:
        return None
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _link_directory(ctx, directory, links):
    """Bazel accepts only include directories that lie inside a repository."""
    real = str(ctx.path(directory).realpath)
    if real not in links:
        links[real] = "include%d" % len(links)
        ctx.symlink(real, links[real])
    return links[real]

_PROTOC = """
exports_files(["protoc"])

cc_library(
    name = "libprotoc",
    linkopts = ["-lprotoc"],
    target_compatible_with = {constraints},
    deps = [":protobuf"],
)
"""

def _find_protoc(ctx):
    """Neither the compiler nor its library has a pkg-config module."""
    protoc = ctx.which("protoc")
    headers = _query(ctx, "--variable=includedir", ["protobuf"])
    found = protoc and headers and ctx.path(headers[0] + "/google/protobuf/compiler/plugin.h").exists
    if found:
        ctx.symlink(protoc, "protoc")
    else:
        ctx.file("protoc")
    return _PROTOC.format(constraints = [] if found else [":not_installed"])

def _flush_defines(ctx, include_directory):
    """RDMA FLUSH came with rdma-core 45, whose header has no macro to tell by."""
    header = ctx.path(include_directory + "/infiniband/verbs.h")
    return ["FLIT_HAVE_RDMA_FLUSH"] if header.exists and "ibv_wr_flush" in ctx.read(header) else []

def _other_rdma_core(ctx, prefix):
    if prefix.startswith("~/"):
        prefix = ctx.os.environ["HOME"] + prefix[1:]
    defines = _flush_defines(ctx, prefix + "/include")
    if not defines:
        fail("FLIT_RDMA_CORE is %s, which does not hold rdma-core 45 or later" % prefix)

    # The prefix may hold other libraries too, which must not be compiled or linked against.
    ctx.symlink(prefix + "/include/infiniband", "rdma_core/infiniband")
    return _LIBRARY.format(
        name = repr("ibverbs"),
        defines = defines,
        includes = ["rdma_core"],
        # The old kind of search path also holds for DPDK, which must load the same rdma-core.
        linkopts = [prefix + "/lib/libibverbs.so", "-Wl,--disable-new-dtags,-rpath,%s/lib" % prefix, "-pthread"],
        constraints = [],
    )

def _find_libraries(ctx):
    if not ctx.which("pkg-config"):
        fail("pkg-config is not installed")

    # It is only headers, and has no pkg-config module.
    if ctx.execute([ctx.os.environ.get("CC", "gcc"), "-xc++", "-M", "-include", "utf8.h", "/dev/null"]).return_code != 0:
        fail("the compiler cannot find utf8.h; on Debian, install libutfcpp-dev")
    build = _PREAMBLE
    copts = {}
    links = {}
    for name, (modules, package) in _REQUIRED.items() + _OPTIONAL.items():
        cflags = _query(ctx, "--cflags", modules)
        if cflags == None and name in _REQUIRED:
            fail("pkg-config cannot find %s; on Debian, install %s" % (name, package))
        flags = cflags or []
        directories = [f[2:] for f in flags if f.startswith("-I") and ctx.path(f[2:]).exists]
        copts[name] = [f for f in flags if f[:2] not in ("-I", "-D")]
        defines = [f[2:] for f in flags if f.startswith("-D")]
        if name == "ibverbs" and ctx.os.environ.get("FLIT_RDMA_CORE"):
            build += _other_rdma_core(ctx, ctx.os.environ["FLIT_RDMA_CORE"])
            continue
        if name == "ibverbs" and cflags != None:
            defines += _flush_defines(ctx, (_query(ctx, "--variable=includedir", modules) or [""])[0])
        build += _LIBRARY.format(
            name = repr(name),
            defines = defines,
            includes = [_link_directory(ctx, d, links) for d in directories],
            linkopts = (_query(ctx, "--libs", modules) or []) + ["-pthread"],
            constraints = [":not_installed"] if cflags == None else [],
        )
    ctx.file("BUILD", build + _find_protoc(ctx), executable = False)
    strict = bool(ctx.os.environ.get("FLIT_WERROR"))
    ctx.file("copts.bzl", "COPTS = %r\nWARNINGS_ARE_ERRORS = %r\n" % (copts, strict), executable = False)

flit_system_repository = repository_rule(
    implementation = _find_libraries,
    environ = ["FLIT_RDMA_CORE", "FLIT_WERROR", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"],
    configure = True,
    local = True,
)
