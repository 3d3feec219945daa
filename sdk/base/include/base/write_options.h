#ifndef MORTISE_SDK_BASE_WRITE_OPTIONS_H_
#define MORTISE_SDK_BASE_WRITE_OPTIONS_H_

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "base/capabilities.h"

namespace mortise {

// Sorts the pairs of WriteOptions::metadata into properties, whose names it
// folds to lower case, and user metadata. A list is absent if it would be
// empty, or if WriteOptions::attributes overrides it.
inline FileAttributes HintedAttributes(const WriteOptions& options) {
  FileAttributes hinted;
  for (const mortise_pair& pair : options.metadata) {
    const std::string name(View(pair.name));
    const std::string folded = absl::AsciiStrToLower(name);
    const bool is_property = std::ranges::count(kPropertyNames, folded) > 0;
    auto& list = is_property ? hinted.properties : hinted.metadata;
    if (!list) list.emplace();
    (*list)[is_property ? folded : name] = View(pair.value);
  }
  return hinted.Only(~options.attributes.present());
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_WRITE_OPTIONS_H_
