// The central directory of an archive, as a tree of names.

#ifndef MORTISE_PLUGINS_BUNDLE_DIRECTORY_H_
#define MORTISE_PLUGINS_BUNDLE_DIRECTORY_H_

#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "end_record.h"
#include "mortise/sdk/filesystem.h"
#include "zip/records.h"

namespace mortise::bundle {

// One entry. There may be millions, so it has only what most calls need.
struct Record {
  // Whether a local header that has this name belongs to the entry.
  bool IsNamedBy(std::string local_name) const;

  // These two read the entry's place in the central directory again.
  zip::CentralHeader header() const;
  std::string_view extras() const;

  // Since the Unix epoch; 0 if unknown.
  int64_t modified_ns() const {
    constexpr int64_t kWrap = int64_t{1} << 32;
    return (modified_s - (before_1970 ? kWrap : 0)) * 1'000'000'000;
  }

  // Decoded and tidied. That of a directory ends in '/'.
  std::string_view name;
  // The name's place in the central directory, where it has `written_name_size`
  // bytes. A name that needs no decoding is tidied there, in place.
  const char* written_name;
  // The entry's local header and data lie in [offset, end) of the file, and
  // nothing of another entry does.
  uint64_t offset;
  uint64_t end;
  uint64_t stored_size;
  uint64_t size;
  uint32_t crc;
  uint32_t modified_s;  // The low 32 bits of the time.
  uint16_t method;
  uint16_t flags;
  uint16_t written_name_size;
  uint8_t tidied_bytes;  // How many Tidy took out, up to 255.
  bool from_windows : 1;
  bool before_1970 : 1;
};

// Takes the parts "", "." and ".." out of a name, in place, so that it leads
// nowhere but down. In a name from Windows a backslash divides parts too.
std::string_view Tidy(std::span<char> name, bool from_windows);

// The entries of one archive, in order of name. It never changes.
class Directory {
 public:
  // Reads the file's tail, and once more if the directory is longer than that.
  static absl::StatusOr<Directory> Read(const Context& context, Reader& file,
                                        uint64_t most_bytes);

  struct Node {
    const Record* file;  // Null for a directory.
    std::string prefix;  // What the names in a directory start with.
  };
  // `path` is relative to the root. Fails with the contract's [path-codes].
  absl::StatusOr<Node> Find(std::string_view path) const;

  // The records whose names start with `prefix`, in order of name.
  std::span<const Record> Starting(std::string_view prefix) const;

  // The record with exactly this name, or null.
  const Record* Named(std::string_view name) const;

  // Whether the archive has the comment of `mortise pack`.
  bool is_bundle() const { return is_bundle_; }
  // How many files cannot be reached, since another entry has their name.
  size_t hidden() const { return hidden_; }
  // The sizes of all entries together.
  uint64_t content_size() const { return content_size_; }
  size_t memory() const {
    return size_ + decoded_size_ + records_.capacity() * sizeof(Record);
  }

 private:
  absl::Status Parse(const Context& context, const EndRecord& end);
  // Gives the place where the name is kept from now on.
  std::span<char> Keep(std::string decoded);
  absl::Status SetEnds(uint64_t directory_offset);
  void Index();

  std::unique_ptr<char[]> bytes_;  // Most names point into it.
  size_t size_ = 0;
  std::forward_list<std::string> decoded_;  // The other names.
  size_t decoded_size_ = 0;
  std::vector<Record> records_;
  bool is_bundle_ = false;
  size_t hidden_ = 0;
  uint64_t content_size_ = 0;
};

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_DIRECTORY_H_
