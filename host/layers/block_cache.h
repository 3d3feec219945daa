#ifndef MORTISE_HOST_LAYERS_BLOCK_CACHE_H_
#define MORTISE_HOST_LAYERS_BLOCK_CACHE_H_

#include <chrono>
#include <cstdint>
#include <memory>

#include "layers/environment.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// The size of a block cache, and how long it trusts a block.
struct BlockLimits {
  uint64_t bytes = 0;       // For all blocks together. 0 means no cache.
  uint64_t block_size = 0;  // A power of two.
  std::chrono::nanoseconds age{0};
};

// Reads whole blocks and keeps them. Opening still asks the store, and readers
// share blocks only if they are pinned to one version, so every capability of
// the store holds as before.
std::shared_ptr<FileSystem> AddBlockCache(
    std::shared_ptr<FileSystem> inner, BlockLimits limits,
    std::shared_ptr<Environment> environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_BLOCK_CACHE_H_
