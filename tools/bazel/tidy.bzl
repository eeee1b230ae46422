"""An aspect that runs clang-tidy as one cached action per source file."""

# The report is printed only on failure, since even a clean run counts its suppressed warnings.
_COMMAND = 'report=$1; shift; clang-tidy-19 --quiet "$@" >"$report" 2>&1 || { cat "$report"; exit 1; }'

def _compiler_flags(ctx, context):
    # Assertions are code too, and warnings are the compiler's job.
    flags = ctx.fragments.cpp.cxxopts + ["-UNDEBUG", "-w"]
    flags += [flag for flag in ctx.rule.attr.copts if not flag.endswith("_headers.h")]

    # Validation would refuse the precompiled headers to a file that has macros of its own.
    if not [flag for flag in ctx.rule.attr.copts if flag.startswith("-std=")]:
        flags += ["-include-pch", ctx.file._headers.path, "-Xclang", "-fno-validate-pch"]
    flags += ["-D" + define for define in context.defines.to_list() + context.local_defines.to_list()]
    flags += ["-I" + directory for directory in context.includes.to_list()]
    flags += ["-iquote" + directory for directory in context.quote_includes.to_list()]
    return flags + ["-isystem" + directory for directory in context.system_includes.to_list()]

def _clang_tidy(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.attr, "copts"):
        return []
    context = target[CcInfo].compilation_context
    config = ctx.file._config
    tools = [config, ctx.file._tidy_plugin, ctx.file._headers]
    headers = [file for file in context.headers.to_list() if file.extension != "gch"]
    reports = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension != "cc":
            continue
        report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            command = _COMMAND,
            arguments = [report.path, "--config-file=" + config.path, "--load=" + ctx.file._tidy_plugin.path] +
                        [source.path, "--"] + _compiler_flags(ctx, context),
            inputs = ctx.rule.files.srcs + tools + headers,
            outputs = [report],
            mnemonic = "ClangTidy",
            progress_message = "Checking " + source.short_path,
            use_default_shell_env = True,
        )
        reports.append(report)
    return [OutputGroupInfo(tidy = depset(reports))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_headers": attr.label(default = "//tools/bazel:tidy_headers", allow_single_file = True),
        "_tidy_plugin": attr.label(default = "//tools/bazel:tidy_plugin", allow_single_file = True),
    },
    fragments = ["cpp"],
)
