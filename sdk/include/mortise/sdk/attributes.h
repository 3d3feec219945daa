// The attributes of a file, a directory or a symlink. mortise/attributes.h
// gives the meaning of each.

#ifndef MORTISE_SDK_ATTRIBUTES_H_
#define MORTISE_SDK_ATTRIBUTES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "mortise/attributes.h"

namespace mortise {

// An attribute without a value is one that the store does not have, or that the
// caller leaves alone.
struct FileAttributes {
  struct Owner {
    uint32_t user_id = 0;
    uint32_t group_id = 0;
    bool operator==(const Owner&) const = default;
  };
  using Pairs = std::map<std::string, std::string, std::less<>>;

  std::optional<uint32_t> mode{};
  std::optional<uint32_t> initial_mode{};
  std::optional<int64_t> modified_ns{};
  std::optional<Owner> owner{};
  std::optional<Pairs> properties{};
  std::optional<Pairs> metadata{};
  std::optional<Pairs> checksums{};
  std::optional<Pairs> native{};
  std::optional<std::string> link_target{};
  std::optional<std::string> version_id{};

  // The MORTISE_FILE_ bits of those that have a value.
  uint64_t present() const;
  // A copy that has only the attributes among these MORTISE_FILE_ bits.
  FileAttributes Only(uint64_t bits) const;

  bool operator==(const FileAttributes&) const = default;
};

}  // namespace mortise

#endif  // MORTISE_SDK_ATTRIBUTES_H_
