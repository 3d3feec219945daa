#include "files/media_types.h"

#include <fcntl.h>

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "base/descriptor.h"
#include "base/per_process.h"
#include "calls/text.h"

namespace mortise::objects {
namespace {

std::string ReadSystemTable() {
  const Descriptor file(open("/etc/mime.types", O_RDONLY | O_CLOEXEC));
  return file ? ReadToEnd({}, file.get(), 1 << 20).value_or("") : "";
}

// The system's table, in which each line has a type and then its extensions.
// A system without one knows no types.
class MediaTypes {
 public:
  MediaTypes() : text_(ReadSystemTable()) {
    for (const absl::string_view line : absl::StrSplit(text_, '\n')) {
      absl::string_view type;
      for (const absl::string_view word :
           absl::StrSplit(line.substr(0, line.find('#')),
                          absl::ByAnyChar(" \t\r"), absl::SkipEmpty())) {
        if (type.empty()) {
          type = word;
        } else {
          by_extension_[word] = {type.data(), type.size()};
        }
      }
    }
  }

  std::string_view Find(const std::string& extension) const {
    const auto found = by_extension_.find(extension);
    return found == by_extension_.end() ? "" : found->second;
  }

 private:
  const std::string text_;  // The map points into it.
  absl::flat_hash_map<absl::string_view, std::string_view> by_extension_;
};

}  // namespace

std::string_view MediaTypeOf(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const size_t dot = name.rfind('.');
  // The dot that starts the name of a hidden file begins no extension.
  if (dot == name.npos || dot == 0) return "";
  const std::string extension(name.substr(dot + 1));
  const MediaTypes& types = PerProcess<MediaTypes>::Shared();
  const std::string_view exact = types.Find(extension);
  return exact.empty() ? types.Find(Lower(extension)) : exact;
}

}  // namespace mortise::objects
