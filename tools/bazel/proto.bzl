"""flit_proto_library: messages and typed services from .proto files. See docs/protobuf.md."""

_ProtosInfo = provider(
    "What a .proto file can import from a library.",
    fields = {"files": "A depset of its .proto files, and those of its deps."},
)

def _library_protos(_target, ctx):
    generators = [src for src in getattr(ctx.rule.attr, "srcs", []) if _ProtosInfo in src]
    return [generator[_ProtosInfo] for generator in generators]

# `deps` names cc_library targets, which cannot have providers of ours. The generator in their
# `srcs` does.
_protos_of_library = aspect(implementation = _library_protos)

def _import_path(file):
    """The path from the root of the file's own repository."""
    path = file.short_path
    return path.split("/", 2)[2] if path.startswith("../") else path

def _search_flag(file):
    return "-I%s=%s" % (_import_path(file), file.path)

def _generate_impl(ctx):
    for dep in ctx.attr.deps:
        if _ProtosInfo not in dep:
            fail("%s is not a flit_proto_library" % dep.label, "deps")
    protos = depset(ctx.files.srcs, transitive = [dep[_ProtosInfo].files for dep in ctx.attr.deps])

    package = ctx.label.package + "/" if ctx.label.package else ""
    sources = []
    headers = []
    for src in ctx.files.srcs:
        if (src.owner.workspace_name, src.owner.package) != (ctx.label.workspace_name, ctx.label.package):
            fail("%s is in another package; give it a flit_proto_library there" % src.owner, "srcs")
        stem = _import_path(src)[len(package):-len(".proto")]
        sources.append(ctx.actions.declare_file(stem + ".pb.cc"))
        headers += [ctx.actions.declare_file(stem + end) for end in (".pb.h", ".flit.h")]

    arguments = ctx.actions.args()
    arguments.add(ctx.executable._plugin, format = "--plugin=protoc-gen-flit=%s")
    arguments.add("--flit_out=messages:%s/%s" % (ctx.bin_dir.path, ctx.label.workspace_root))
    arguments.add_all(protos, map_each = _search_flag)
    arguments.add_all(ctx.files.srcs)
    ctx.actions.run(
        executable = ctx.file._protoc,
        arguments = [arguments],
        inputs = protos,
        tools = [ctx.executable._plugin],
        outputs = sources + headers,
        mnemonic = "FlitProtoc",
        progress_message = "Generating code for %s" % ctx.label,
    )
    return [
        DefaultInfo(files = depset(sources)),
        OutputGroupInfo(headers = depset(headers)),
        _ProtosInfo(files = protos),
    ]

_generate = rule(
    implementation = _generate_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = [".proto"], allow_empty = False),
        "deps": attr.label_list(aspects = [_protos_of_library]),
        "_plugin": attr.label(
            default = Label("//rpc/protobuf/plugin:protoc-gen-flit"),
            executable = True,
            cfg = "exec",
        ),
        "_protoc": attr.label(default = Label("@flit_system//:protoc"), allow_single_file = True),
    },
)

def flit_proto_library(name, srcs, deps = [], **kwargs):
    """A C++ library with DIR/NAME.pb.h and DIR/NAME.flit.h for each DIR/NAME.proto.

    Args:
      name: The library.
      srcs: .proto files of this package.
      deps: The flit_proto_library targets that they import. Well-known types need none.
      **kwargs: For the cc_library, such as `visibility`, `testonly` and `copts`.
    """
    helper = {key: kwargs[key] for key in ("tags", "target_compatible_with", "testonly") if key in kwargs}
    helper["visibility"] = ["//visibility:private"]
    _generate(name = name + ".generated", srcs = srcs, deps = deps, **helper)
    native.filegroup(name = name + ".headers", srcs = [name + ".generated"], output_group = "headers", **helper)
    native.cc_library(
        name = name,
        srcs = [name + ".generated"],
        hdrs = [name + ".headers"],
        linkstatic = kwargs.pop("linkstatic", True),
        deps = deps + [Label("//rpc/protobuf")],
        **kwargs
    )
