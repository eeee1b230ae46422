"""Precompiled headers for GCC, which Bazel's C++ rules lack."""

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
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + WARNINGS,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    return (
        cc_common.get_tool_for_action(**action),
        cc_common.get_memory_inefficient_command_line(variables = variables, **action),
    )

def _precompiled_header(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    compiler, flags = _compile_command(ctx, toolchain)
    files = []
    for source in [ctx.file.header] + ctx.files.includes:
        files.append(ctx.actions.declare_file("%s/%s" % (ctx.label.name, source.basename)))
        ctx.actions.symlink(output = files[-1], target_file = source)

    # GCC takes the first file in NAME.gch/ that suits its flags, and otherwise reads the header.
    variants = []
    for name, extra_flags in [("optimized", []), ("unoptimized", ["-O0"])]:
        variants.append(ctx.actions.declare_file("%s/%s.gch/%s" % (ctx.label.name, ctx.file.header.basename, name)))
        ctx.actions.run(
            executable = compiler,
            arguments = flags + extra_flags + ["-x", "c++-header", ctx.file.header.path, "-o", variants[-1].path],
            inputs = depset([ctx.file.header] + ctx.files.includes, transitive = [toolchain.all_files]),
            outputs = [variants[-1]],
            mnemonic = "Precompile",
            progress_message = "Precompiling " + ctx.file.header.short_path,
            use_default_shell_env = True,
        )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset(files + variants),
        quote_includes = depset([files[0].dirname]),
    ))]

precompiled_header = rule(
    implementation = _precompiled_header,
    doc = "A dependency that makes `-include NAME` of its header quick.",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo], doc = "Libraries whose macros the header reads."),
        "header": attr.label(allow_single_file = [".h"], mandatory = True),
        "includes": attr.label_list(allow_files = [".h"], doc = "Headers beside it that it includes."),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
