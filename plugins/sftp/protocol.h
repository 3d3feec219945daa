// The messages of SFTP version 3, which is what OpenSSH speaks. libssh has an
// SFTP client, but it waits for each write, cannot be shared between threads,
// and cannot give up one request without losing the connection.

#ifndef MORTISE_PLUGINS_SFTP_PROTOCOL_H_
#define MORTISE_PLUGINS_SFTP_PROTOCOL_H_

#include <optional>
#include <string>

#include "mortise/sdk/filesystem.h"
#include "ssh/fields.h"

namespace mortise::sftp {

enum class Type : uint8_t {
  kInit = 1,
  kVersion = 2,
  kOpen = 3,
  kClose = 4,
  kRead = 5,
  kWrite = 6,
  kLstat = 7,
  kFstat = 8,
  kSetstat = 9,
  kFsetstat = 10,
  kOpendir = 11,
  kReaddir = 12,
  kRemove = 13,
  kMkdir = 14,
  kRmdir = 15,
  kRealpath = 16,
  kStat = 17,
  kRename = 18,
  kReadlink = 19,
  kSymlink = 20,
  kStatus = 101,
  kHandle = 102,
  kData = 103,
  kName = 104,
  kAttrs = 105,
  kExtended = 200,
};

// The flags of kOpen.
inline constexpr uint32_t kForReading = 1;
inline constexpr uint32_t kForWriting = 2;
inline constexpr uint32_t kAtEnd = 4;
inline constexpr uint32_t kCreate = 8;
inline constexpr uint32_t kExclusive = 32;

// The extensions of OpenSSH that the plugin uses.
inline constexpr std::string_view kPosixRename = "posix-rename@openssh.com";
inline constexpr std::string_view kFsync = "fsync@openssh.com";
inline constexpr std::string_view kLsetstat = "lsetstat@openssh.com";

// Every server takes a read or a write of this many bytes.
inline constexpr uint32_t kPieceSize = 32 << 10;

// What the protocol says of a file. A server may leave out any part.
struct Attrs {
  std::optional<uint64_t> size{};
  std::optional<FileAttributes::Owner> owner{};
  std::optional<uint32_t> mode{};  // From a server, with the bits of its type.
  std::optional<uint32_t> modified_s{};

  Kind kind() const;
  // With the attributes among the MORTISE_FILE_ bits that are `wanted`.
  FileInfo Info(uint64_t wanted) const;

  bool operator==(const Attrs&) const = default;
};

void PutField(std::string& bytes, const Attrs& attrs);
absl::StatusOr<Attrs> ReadAttrs(Fields& fields);

// A request without its length and its id.
struct Request {
  template <typename... Values>
  explicit Request(Type type, const Values&... values) : type(type) {
    (PutField(fields, values), ...);
  }

  Type type;
  std::string fields;
};

// The result that a reply of the type kStatus stands for. The end of a file or
// of a listing is OUT_OF_RANGE, and the protocol's plain "failure" is UNKNOWN.
absl::Status ReadStatus(Fields& fields);

absl::Status Malformed(std::string_view what);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_PROTOCOL_H_
