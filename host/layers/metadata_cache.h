#ifndef MORTISE_HOST_LAYERS_METADATA_CACHE_H_
#define MORTISE_HOST_LAYERS_METADATA_CACHE_H_

#include <chrono>
#include <cstdint>
#include <memory>

#include "layers/environment.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

struct MetadataLimits {
  std::chrono::nanoseconds age{0};
  uint64_t entries = 0;  // A stat is one, and a listing as many as it has.
};

// Remembers what stat gives, NOT_FOUND included, and whole listings. Changes
// made through it show at once and others late, so it does not claim `shared`.
std::shared_ptr<FileSystem> AddMetadataCache(
    std::shared_ptr<FileSystem> inner, MetadataLimits limits,
    std::shared_ptr<Environment> environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_METADATA_CACHE_H_
