#include "flit/rpc/memory/block.h"

namespace flit::internal {

Block* NewUnpooledBlock(size_t size) {
  auto* block = new Block{.data = new std::byte[size], .capacity = size};
  block->destroy = [](Block* unused) {
    delete[] unused->data;
    delete unused;
  };
  return block;
}

}  // namespace flit::internal
