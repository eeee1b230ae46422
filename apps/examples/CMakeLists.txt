# Builds the manual's programs against an installed Flit.
cmake_minimum_required(VERSION 3.16)
project(examples CXX)

find_package(flit REQUIRED)

function(example name source library)
  if(TARGET ${library})
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ../..)
    target_link_libraries(${name} PRIVATE ${library})
  else()
    message(STATUS "Leaving out ${name}: docs/install.md says what it needs")
  endif()
endfunction()

if(TARGET flit::protobuf)
  flit_proto_library(greeter SOURCES typed/greeter.proto ROOT ../..)
  flit_proto_library(settings SOURCES watch/settings.proto ROOT ../..)
endif()

example(hello-client ../hello/client.cc flit::flit)
example(hello-server ../hello/server.cc flit::flit)
example(example-blocks blocks.cc flit::verbs)
example(example-typed typed/typed.cc greeter)
example(example-watch watch/watch.cc settings)
foreach(name epoll proxy replicas shards)
  example(example-${name} ${name}.cc flit::flit)
endforeach()
