"""Precompiled headers, which Bazel's C++ rules lack."""

# Some of them change which macros are defined, and GCC would then ignore the precompiled file.
load(":defs.bzl", "WARNINGS")

def _compile_command(ctx, toolchain):
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        preprocessor_defines = depset(transitive = [dep[CcInfo].compilation_context.defines for dep in ctx.attr.deps]),
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + WARNINGS + ctx.attr.copts,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    return (
        cc_common.get_tool_for_action(**action),
        cc_common.get_memory_inefficient_command_line(variables = variables, **action),
    )

def _for_gcc(ctx, toolchain):
    compiler, flags = _compile_command(ctx, toolchain)
    files = []
    for source in [ctx.file.header] + ctx.files.includes:
        files.append(ctx.actions.declare_file("%s/%s" % (ctx.label.name, source.basename)))
        ctx.actions.symlink(output = files[-1], target_file = source)

    # GCC reads the header itself if the precompiled one beside it does not suit its flags.
    output = ctx.actions.declare_file("%s/%s.gch" % (ctx.label.name, ctx.file.header.basename))
    ctx.actions.run(
        executable = compiler,
        arguments = flags + ["-x", "c++-header", ctx.file.header.path, "-o", output.path],
        inputs = depset([ctx.file.header] + ctx.files.includes, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "Precompile",
        use_default_shell_env = True,
    )
    return cc_common.create_compilation_context(
        headers = depset(files + [output]),
        quote_includes = depset([output.dirname]),
    )

def _for_clang(ctx, toolchain):
    compiler, flags = _compile_command(ctx, toolchain)
    sources = ctx.files.includes + [ctx.file.header]
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    ctx.actions.run_shell(
        # Through a pipe, or the result would name files in a sandbox that is gone.
        command = "grep -hv _headers.h %s | \"$@\"" % " ".join([file.path for file in sources]),
        arguments = [compiler] + flags + ["-fpch-instantiate-templates", "-x", "c++-header", "-", "-o", output.path],
        inputs = depset(sources, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "Precompile",
        use_default_shell_env = True,
    )
    return cc_common.create_compilation_context(headers = depset([output]))

def _precompiled_header(ctx):
    precompile = _for_clang if ctx.var.get("flit_precompile") == "clang" else _for_gcc
    return [CcInfo(compilation_context = precompile(ctx, ctx.attr._toolchain[cc_common.CcToolchainInfo]))]

precompiled_header = rule(
    implementation = _precompiled_header,
    doc = "Makes `-include NAME.h` quick for GCC, and gives Clang NAME.pch.",
    attrs = {
        "copts": attr.string_list(doc = "Those of the files that use it."),
        "deps": attr.label_list(providers = [CcInfo], doc = "Libraries whose macros the header reads."),
        "header": attr.label(allow_single_file = [".h"], mandatory = True),
        "includes": attr.label_list(allow_files = [".h"], doc = "Headers beside it that it includes."),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
