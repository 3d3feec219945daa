// What makes a ZIP file a bundle of format 1, as docs/bundle.md describes it.
// Users keep hashes of their bundles, so nothing here may change.

#ifndef MORTISE_ZIP_BUNDLE_H_
#define MORTISE_ZIP_BUNDLE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "mortise/sdk/status.h"

namespace mortise::zip {

// The data of each entry starts at a multiple of this.
inline constexpr uint16_t kBundleAlignment = 64;

// Version 4.5 of the format is the first with ZIP64.
inline constexpr uint8_t kBundleVersion = 45;

// A bundle keeps no times or modes, and has these in their places. The date is
// the first of January 1980.
inline constexpr uint16_t kBundleDosDate = 1 << 5 | 1;
inline constexpr uint16_t kBundleFileMode = 0100644;
inline constexpr uint16_t kBundleDirectoryMode = 040755;

inline constexpr std::string_view kBundleCommentStart = "mortise bundle 1: ";

// ZIP has no checksum for its directory, so a bundle's comment is this text and
// then the directory's CRC-32 in hex. A tool that changes a bundle keeps its
// comment, so the text names the place of the directory that the CRC is of.
inline std::string BundleCommentBeforeCrc(uint64_t directory_offset,
                                          uint64_t directory_size) {
  return Cat(kBundleCommentStart, directory_offset, "+", directory_size,
             " crc32=");
}

}  // namespace mortise::zip

#endif  // MORTISE_ZIP_BUNDLE_H_
