# Builds Flit's libraries inside another project, through FetchContent or add_subdirectory. It gives
# the targets of the installed package, and builds only those that are used. See docs/install.md.
cmake_minimum_required(VERSION 3.21...3.31)
# Two of a project's dependencies may each bring a copy.
if(TARGET flit::flit)
  return()
endif()
project(flit CXX)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_path(FLIT_UTFCPP_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
include(packaging/flit-component.cmake)
include(packaging/flit-proto.cmake)

# Every header is included as "flit/PATH".
set(headers "${PROJECT_BINARY_DIR}/include/flit")
file(MAKE_DIRECTORY "${headers}")
foreach(folder apps base cc rpc transport)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${headers}/${folder}" SYMBOLIC)
endforeach()

function(_flit_set_up target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/include")
  target_include_directories(${target} SYSTEM PRIVATE "${FLIT_UTFCPP_DIR}")
  # The project's own warnings, which may be errors, are not meant for Flit.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -w)
  # With no build type, CMake would not optimise at all.
  get_directory_property(options COMPILE_OPTIONS)
  if(NOT "${CMAKE_CXX_FLAGS};${options}" MATCHES "(^|[ ;:])-O")
    target_compile_options(${target} PRIVATE "$<$<CONFIG:>:-O2;-DNDEBUG>")
  endif()
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(_flit_add_library name library include links)
  set(target flit_${name})
  if(library MATCHES "\\.o$")
    # Nothing refers to its code, so a linker would leave it out of an archive.
    add_library(${target} OBJECT EXCLUDE_FROM_ALL)
    target_link_libraries(${target} INTERFACE $<TARGET_OBJECTS:${target}>)
  else()
    add_library(${target} STATIC EXCLUDE_FROM_ALL)
  endif()
  add_library(flit::${name} ALIAS ${target})
  _flit_set_up(${target})
  target_include_directories(${target} SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/${include}")
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/${include}")
  target_link_libraries(${target} PUBLIC ${links} PRIVATE $<TARGET_NAME_IF_EXISTS:PkgConfig::_flit_${name}>)
endfunction()

# The files of one Bazel target, which are compiled as one.
function(_flit_sources name unit options)
  if(TARGET flit_${name})
    target_sources(flit_${name} PRIVATE ${ARGN})
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
    target_compile_options(flit_${name} PRIVATE ${options})
  endif()
endfunction()

# The plugin runs on the machine that builds.
_flit_module_variable(protobuf_libdir protobuf libdir)
find_library(FLIT_LIBPROTOC protoc HINTS "${protobuf_libdir}")
if(CMAKE_CROSSCOMPILING)
  find_program(FLIT_PLUGIN protoc-gen-flit)
  if(FLIT_PLUGIN)
    add_executable(flit::protoc-gen-flit IMPORTED GLOBAL)
    set_target_properties(flit::protoc-gen-flit PROPERTIES IMPORTED_LOCATION "${FLIT_PLUGIN}")
  endif()
elseif(TARGET protobuf::libprotoc OR (protobuf_libdir AND FLIT_LIBPROTOC))
  add_executable(flit_protoc-gen-flit EXCLUDE_FROM_ALL)
  add_executable(flit::protoc-gen-flit ALIAS flit_protoc-gen-flit)
  set_target_properties(flit_protoc-gen-flit PROPERTIES OUTPUT_NAME protoc-gen-flit)
  _flit_set_up(flit_protoc-gen-flit)
  # Asked for apart, Protobuf is looked up once for both the plugin and flit::protobuf.
  _flit_find_links(protobuf_links protobuf protobuf)
  _flit_find_links(abseil_links plugin absl_strings)
  target_link_libraries(flit_protoc-gen-flit PRIVATE
    $<IF:$<TARGET_EXISTS:protobuf::libprotoc>,protobuf::libprotoc,${FLIT_LIBPROTOC}>
    ${protobuf_links} ${abseil_links})
endif()

# An imported target may be invisible in the directory that calls flit_proto_library.
if(TARGET protobuf::protoc AND NOT CMAKE_CROSSCOMPILING)
  get_target_property(is_imported protobuf::protoc IMPORTED)
  if(is_imported)
    get_target_property(protoc protobuf::protoc LOCATION)
    set(FLIT_PROTOC "${protoc}" CACHE FILEPATH "The protoc of the Protobuf that Flit uses")
  endif()
endif()

include(packaging/components.cmake)
configure_file(version.h.in "${headers}/version.h" @ONLY)

if(NOT TARGET flit::flit)
  message(FATAL_ERROR "Flit needs pkg-config to find: ${_flit_flit_lacks}")
endif()
if(TARGET flit::verbs)
  # RDMA FLUSH came with rdma-core 45, whose header has no macro to tell by.
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::_flit_verbs)
  check_cxx_symbol_exists(ibv_wr_flush infiniband/verbs.h FLIT_HAVE_RDMA_FLUSH)
  target_compile_definitions(flit_verbs PRIVATE $<$<BOOL:${FLIT_HAVE_RDMA_FLUSH}>:FLIT_HAVE_RDMA_FLUSH>)
endif()
