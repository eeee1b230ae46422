# flit_proto_library(NAME SOURCES FILE... [ROOT DIRECTORY] [DEPS LIBRARY...])
#
# A static library with DIR/FILE.pb.h and DIR/FILE.flit.h for each DIR/FILE.proto. Imports and
# includes are paths from ROOT, which is by default the current source directory. DEPS are the
# flit_proto_library targets that the files import; well-known types need none.
function(flit_proto_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ROOT" "SOURCES;DEPS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR
      "usage: flit_proto_library(NAME SOURCES FILE... [ROOT DIRECTORY] [DEPS LIBRARY...])")
  endif()
  # protoc must be of the same version as the library.
  if(TARGET protobuf::protoc AND NOT CMAKE_CROSSCOMPILING)
    set(FLIT_PROTOC "$<TARGET_FILE:protobuf::protoc>")
  elseif(CMAKE_CROSSCOMPILING)
    find_program(FLIT_PROTOC protoc)
  elseif(NOT FLIT_PROTOC)
    _flit_module_variable(protobuf_prefix protobuf prefix)
    find_program(FLIT_PROTOC protoc HINTS "${protobuf_prefix}/bin")
  endif()
  if(NOT FLIT_PROTOC OR NOT TARGET flit::protobuf)
    message(FATAL_ERROR "flit_proto_library needs Protobuf; "
      "on Debian, install libprotobuf-dev and protobuf-compiler")
  elseif(NOT TARGET flit::protoc-gen-flit AND CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "flit_proto_library needs a protoc-gen-flit that runs on this machine; "
      "give its path as FLIT_PLUGIN")
  elseif(NOT TARGET flit::protoc-gen-flit)
    message(FATAL_ERROR "flit_proto_library needs libprotoc; on Debian, install libprotoc-dev")
  endif()

  if(NOT DEFINED arg_ROOT)
    set(arg_ROOT .)
  endif()
  get_filename_component(root "${arg_ROOT}" ABSOLUTE)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${name}.generated")
  set(protos "")
  set(outputs "")
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(proto "${source}" ABSOLUTE)
    file(RELATIVE_PATH path "${root}" "${proto}")
    if(path MATCHES "^\\.\\./" OR NOT path MATCHES "\\.proto$")
      message(FATAL_ERROR "${source} is not a .proto file under ${root}")
    endif()
    get_source_file_property(generated "${proto}" GENERATED)
    if(NOT EXISTS "${proto}" AND NOT generated)
      message(FATAL_ERROR "${proto} does not exist")
    endif()
    string(REGEX REPLACE "\\.proto$" "" stem "${path}")
    list(APPEND protos "${proto}")
    list(APPEND outputs "${out}/${stem}.pb.cc" "${out}/${stem}.pb.h" "${out}/${stem}.flit.h")
  endforeach()

  set(roots "${root}")
  set(inputs ${protos})
  foreach(dep IN LISTS arg_DEPS)
    if(NOT TARGET ${dep})
      message(FATAL_ERROR "define ${dep} before ${name}, which has it in DEPS")
    endif()
    get_target_property(dep_roots ${dep} FLIT_PROTO_ROOTS)
    get_target_property(dep_inputs ${dep} FLIT_PROTO_INPUTS)
    if(NOT dep_roots)
      message(FATAL_ERROR "${dep} is not a flit_proto_library")
    endif()
    list(APPEND roots ${dep_roots})
    list(APPEND inputs ${dep_inputs})
  endforeach()
  list(REMOVE_DUPLICATES roots)
  list(TRANSFORM roots PREPEND "--proto_path=" OUTPUT_VARIABLE search_flags)

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}"
    COMMAND "${FLIT_PROTOC}" "--plugin=protoc-gen-flit=$<TARGET_FILE:flit::protoc-gen-flit>"
            "--flit_out=messages:${out}" ${search_flags} ${protos}
    DEPENDS ${inputs} "${FLIT_PROTOC}" "$<TARGET_FILE:flit::protoc-gen-flit>"
    VERBATIM)
  add_library(${name} STATIC ${outputs})
  target_include_directories(${name} SYSTEM PUBLIC "${out}")
  target_link_libraries(${name} PUBLIC flit::protobuf ${arg_DEPS})
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    FLIT_PROTO_ROOTS "${roots}"
    FLIT_PROTO_INPUTS "${inputs}")
endfunction()
