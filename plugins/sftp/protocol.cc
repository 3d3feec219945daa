#include "protocol.h"

#include <sys/stat.h>

#include <ctime>

namespace mortise::sftp {
namespace {

// The bits that say which parts of an Attrs follow.
constexpr uint32_t kHasSize = 1;
constexpr uint32_t kHasOwner = 2;
constexpr uint32_t kHasMode = 4;
constexpr uint32_t kHasTimes = 8;
constexpr uint32_t kHasPairs = 0x80000000;

}  // namespace

Kind Attrs::kind() const {
  switch (mode.value_or(0) & S_IFMT) {
    case 0:
    case S_IFREG:
      return Kind::kFile;
    case S_IFDIR:
      return Kind::kDirectory;
    case S_IFLNK:
      return Kind::kSymlink;
    default:
      return Kind::kOther;
  }
}

FileInfo Attrs::Info(uint64_t wanted) const {
  FileInfo info{.kind = kind()};
  if (size) info.size = static_cast<int64_t>(*size);
  info.modified_ns = int64_t{modified_s.value_or(0)} * 1'000'000'000;
  if (!(wanted & MORTISE_FILE_ALL_ATTRIBUTES)) return info;
  FileAttributes all{.owner = owner};
  if (mode && info.kind != Kind::kSymlink) all.mode = *mode & 07777;
  if (modified_s) all.modified_ns = info.modified_ns;
  info.attributes = std::make_shared<FileAttributes>(all.Only(wanted));
  return info;
}

void PutField(std::string& bytes, const Attrs& attrs) {
  PutField(bytes, (attrs.size ? kHasSize : 0) | (attrs.owner ? kHasOwner : 0) |
                      (attrs.mode ? kHasMode : 0) |
                      (attrs.modified_s ? kHasTimes : 0));
  if (attrs.size) PutField(bytes, *attrs.size);
  if (attrs.owner) {
    PutField(bytes, attrs.owner->user_id);
    PutField(bytes, attrs.owner->group_id);
  }
  if (attrs.mode) PutField(bytes, *attrs.mode);
  if (attrs.modified_s) {
    // The time of the last access can only be set along with it.
    PutField(bytes, static_cast<uint32_t>(std::time(nullptr)));
    PutField(bytes, *attrs.modified_s);
  }
}

absl::StatusOr<Attrs> ReadAttrs(Fields& fields) {
  Attrs attrs;
  const uint32_t parts = fields.Number32();
  if (parts & kHasSize) attrs.size = fields.Number64();
  if (parts & kHasOwner) attrs.owner = {fields.Number32(), fields.Number32()};
  if (parts & kHasMode) attrs.mode = fields.Number32();
  if (parts & kHasTimes) {
    fields.Number32();
    attrs.modified_s = fields.Number32();
  }
  for (uint32_t pairs = parts & kHasPairs ? fields.Number32() : 0;
       pairs > 0 && fields.ok(); --pairs) {
    fields.Text();
    fields.Text();
  }
  if (!fields.ok()) return Malformed("a description that is cut short");
  if (attrs.size > uint64_t{INT64_MAX}) return Malformed("an impossible size");
  return attrs;
}

absl::Status ReadStatus(Fields& fields) {
  const uint32_t code = fields.Number32();
  if (!fields.ok()) return Malformed("a status that is cut short");
  switch (code) {
    case 0:
      return absl::OkStatus();
    case 1:
      return Error(MORTISE_OUT_OF_RANGE,
                   "the server says that this is the end");
    case 2:
      return Error(MORTISE_NOT_FOUND, "no such file or directory");
    case 3:
      return Error(MORTISE_PERMISSION_DENIED, "permission denied");
    case 5:  // OpenSSH gives "bad message" for ENAMETOOLONG and EINVAL.
      return Error(
          MORTISE_INVALID_ARGUMENT,
          "the server refuses a name as too long, or another argument");
    case 8:
      return Error(MORTISE_UNIMPLEMENTED, "the server cannot do this");
    default:
      return Error(MORTISE_UNKNOWN, "the server says ", Quote(fields.Text()),
                   "; its volume may be full or read-only");
  }
}

absl::Status Malformed(std::string_view what) {
  return Error(MORTISE_DATA_LOSS, "the server sent ", what);
}

}  // namespace mortise::sftp
