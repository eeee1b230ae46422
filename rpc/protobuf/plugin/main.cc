// protoc-gen-flit, the protoc plugin that generates typed clients and services.

#include <google/protobuf/compiler/plugin.h>

#include "flit/rpc/protobuf/plugin/generator.h"

int main(int argc, char** argv) {
  const flit::plugin::Generator generator;
  return google::protobuf::compiler::PluginMain(argc, argv, &generator);
}
