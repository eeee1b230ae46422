"""For rules that repack C++ libraries."""

def archives_of(targets):
    """The static libraries of `targets`, and of all that they depend on."""
    return depset([
        library.static_library or library.pic_static_library
        for target in targets
        for linker_input in target[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]).to_list()
