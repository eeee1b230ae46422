"""Packs libraries into one object file, for programs that are built without Bazel."""

def _linked_object(ctx):
    archives = depset([
        library.static_library or library.pic_static_library
        for dep in ctx.attr.deps
        for linker_input in dep[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]).to_list()

    # Not an archive: a linker would leave out the device starters, which nothing refers to.
    ctx.actions.run_shell(
        command = 'ld -r --whole-archive -o "$@"',
        arguments = [ctx.outputs.object.path] + [archive.path for archive in archives],
        inputs = archives,
        outputs = [ctx.outputs.object],
        use_default_shell_env = True,
    )

linked_object = rule(
    implementation = _linked_object,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
    outputs = {"object": "%{name}.o"},
)
