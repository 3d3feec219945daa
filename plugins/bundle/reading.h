// Reading the bytes of an archive, and reporting that they are damaged.

#ifndef MORTISE_PLUGINS_BUNDLE_READING_H_
#define MORTISE_PLUGINS_BUNDLE_READING_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "mortise/sdk/filesystem.h"

namespace mortise::bundle {

template <typename... Pieces>
absl::Status Corrupt(const Pieces&... cause) {
  return Error(MORTISE_DATA_LOSS, "the archive is damaged: ", cause...,
               "; fetch or pack it again");
}

// For bytes that the archive's own records say are there.
inline absl::Status ReadExactly(const Context& context, Reader& file,
                                uint64_t offset, std::span<char> data) {
  if (data.empty()) return absl::OkStatus();
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           file.ReadAt(context, offset, data));
  if (count == data.size()) return absl::OkStatus();
  return Corrupt("it ends early, at byte ", offset + count);
}

// The part of a read's buffer that a file of `size` bytes fills.
inline std::span<char> Clip(std::span<char> data, uint64_t offset,
                            uint64_t size) {
  return data.first(
      std::min<uint64_t>(data.size(), size - std::min(size, offset)));
}

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_READING_H_
