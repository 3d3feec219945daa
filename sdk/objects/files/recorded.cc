#include "files/recorded.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/integers.h"

namespace mortise::objects {
namespace {

// An attribute's pair by rclone's name, which goes first, and by gsutil's.
struct PairNames {
  uint64_t attribute;
  std::string_view rclone;
  std::string_view gsutil;

  bool Has(std::string_view name) const {
    return Lower(name) == rclone || Lower(name) == gsutil;
  }
};

constexpr PairNames kMode{MORTISE_FILE_MODE, "mode",
                          "goog-reserved-posix-mode"};
constexpr PairNames kTime{MORTISE_FILE_TIME, "mtime",
                          "goog-reserved-file-mtime"};
constexpr PairNames kUser{MORTISE_FILE_OWNER, "uid", "goog-reserved-posix-uid"};
constexpr PairNames kGroup{MORTISE_FILE_OWNER, "gid",
                           "goog-reserved-posix-gid"};
// rclone keeps an MD5 here where the store has no place for one.
constexpr PairNames kMd5{MORTISE_FILE_CHECKSUMS, "md5chksum", "md5chksum"};

// The parts of a stored mode. They are those of Linux's st_mode.
constexpr uint32_t kPermissionBits = 07777;
constexpr uint32_t kDirectoryType = 0040000;
constexpr uint32_t kFileType = 0100000;
constexpr uint32_t kLinkType = 0120000;
constexpr uint32_t kLinkMode = kLinkType | 0777;

constexpr int64_t kSecondNs = 1'000'000'000;

// rclone writes st_mode in octal, s3fs-fuse writes it in decimal, and gsutil
// writes the permissions alone in octal. No text has the right type of file in
// both bases, so the type tells the first two apart.
std::optional<uint32_t> ParseStoredMode(std::string_view text, Kind kind) {
  const auto suits = [kind](std::optional<uint32_t> mode) {
    if (!mode) return false;
    const uint32_t type = *mode & ~kPermissionBits;
    return kind == Kind::kDirectory ? type == kDirectoryType
                                    : type == kFileType || *mode == kLinkMode;
  };
  const auto octal = ParseInteger<uint32_t>(text, 8);
  if (suits(octal)) return octal;
  if (octal && *octal <= kPermissionBits && text.size() >= 3) return octal;
  const auto decimal = ParseInteger<uint32_t>(text);
  return suits(decimal) ? decimal : std::nullopt;
}

std::optional<uint32_t> ParseOwnerId(std::string_view text) {
  const auto id = ParseInteger<uint32_t>(text);
  return id == UINT32_MAX ? std::nullopt : id;
}

// Seconds since the epoch, with a fraction or without.
std::optional<absl::Time> ParseSeconds(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto parts = Split(text.substr(negative), '.');
  std::string fraction(parts.size() == 2 ? parts[1] : "");
  fraction.resize(9, '0');
  const auto seconds = ParseCount(parts[0]);
  const auto nanoseconds = ParseCount(fraction);
  if (parts.size() > 2 || !seconds || !nanoseconds) return {};
  const absl::Duration span =
      absl::Seconds(*seconds) + absl::Nanoseconds(*nanoseconds);
  return absl::UnixEpoch() + (negative ? -span : span);
}

// Any of the formats will do, since a tool that copies an object to another
// service may keep its metadata as it is.
std::optional<int64_t> ParseStoredTime(std::string_view text) {
  absl::Time time;
  if (const auto seconds = ParseSeconds(text)) {
    time = *seconds;
  } else if (!absl::ParseTime(absl::RFC3339_full, Cat(text), &time, nullptr)) {
    return {};
  }
  if (time < absl::FromUnixNanos(INT64_MIN) ||
      time > absl::FromUnixNanos(INT64_MAX)) {
    return {};
  }
  return absl::ToUnixNanos(time);
}

std::string FormatSeconds(int64_t ns) {
  std::string text =
      absl::StrFormat("%s%d.%09d", ns < 0 ? "-" : "", std::abs(ns / kSecondNs),
                      std::abs(ns % kSecondNs));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

Fields PairsForTime(int64_t ns, TimeFormat format) {
  const std::string name(kTime.rclone);
  const auto as = [ns](const char* pattern) {
    return absl::FormatTime(pattern, absl::FromUnixNanos(ns),
                            absl::UTCTimeZone());
  };
  if (format == TimeFormat::kSeconds) return {{name, FormatSeconds(ns)}};
  if (format == TimeFormat::kRfc3339)
    return {{name, as("%Y-%m-%dT%H:%M:%E9SZ")}};
  return {{name, as("%Y-%m-%dT%H:%M:%E*SZ")}, {Cat(kTime.gsutil), as("%s")}};
}

// The value of the first of the two pairs that `parse` accepts.
template <typename Parse>
auto ReadPair(const Fields& metadata, const PairNames& names, Parse parse)
    -> decltype(parse("")) {
  for (const std::string_view wanted : {names.rclone, names.gsutil}) {
    for (const auto& [name, value] : metadata) {
      if (Lower(name) != wanted) continue;
      if (auto parsed = parse(value)) return parsed;
    }
  }
  return {};
}

}  // namespace

Recorded ReadRecorded(const Fields& metadata, Kind kind) {
  const auto parse_mode = [kind](std::string_view text) {
    return ParseStoredMode(text, kind);
  };
  Recorded recorded;
  const auto mode = ReadPair(metadata, kMode, parse_mode);
  recorded.is_link = mode == kLinkMode;
  if (mode && !recorded.is_link) recorded.mode = *mode & kPermissionBits;
  recorded.modified_ns = ReadPair(metadata, kTime, ParseStoredTime);
  const auto user = ReadPair(metadata, kUser, ParseOwnerId);
  const auto group = ReadPair(metadata, kGroup, ParseOwnerId);
  if (user && group) recorded.owner = {*user, *group};
  for (const auto& [name, value] : metadata) {
    const bool own = kTime.Has(name) || kMd5.Has(name) ||
                     (kMode.Has(name) && parse_mode(value)) ||
                     (recorded.owner && (kUser.Has(name) || kGroup.Has(name)));
    (own ? recorded.own : recorded.users).emplace_back(name, value);
  }
  return recorded;
}

Fields PairsToRecord(const FileAttributes& attributes, Kind kind,
                     TimeFormat format) {
  Fields pairs;
  if (attributes.modified_ns)
    pairs = PairsForTime(*attributes.modified_ns, format);
  if (kind == Kind::kSymlink) {
    pairs.emplace_back(kMode.rclone, absl::StrFormat("%o", kLinkMode));
  } else if (attributes.mode) {
    const uint32_t type = kind == Kind::kDirectory ? kDirectoryType : kFileType;
    pairs.emplace_back(kMode.rclone,
                       absl::StrFormat("%o", type | *attributes.mode));
  }
  if (attributes.owner) {
    pairs.emplace_back(kUser.rclone, Cat(attributes.owner->user_id));
    pairs.emplace_back(kGroup.rclone, Cat(attributes.owner->group_id));
  }
  return pairs;
}

void EraseRecorded(Fields& own, uint64_t attributes) {
  for (const PairNames& names : {kMode, kTime, kUser, kGroup, kMd5}) {
    if (!(attributes & names.attribute)) continue;
    std::erase_if(own, [&](const auto& pair) { return names.Has(pair.first); });
  }
}

}  // namespace mortise::objects
