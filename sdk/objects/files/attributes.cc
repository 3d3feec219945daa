#include "files/attributes.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/write_options.h"
#include "files/media_types.h"
#include "files/publish.h"

namespace mortise::objects {
namespace {

constexpr std::string_view kContentType = "content-type";

size_t BytesOf(const Fields& pairs) {
  size_t bytes = 0;
  for (const auto& [name, value] : pairs) bytes += name.size() + value.size();
  return bytes;
}

// Whether a pair has that name, in any case.
bool HasName(const Fields& pairs, std::string_view name) {
  return std::ranges::any_of(pairs, [lower = Lower(name)](const auto& pair) {
    return Lower(pair.first) == lower;
  });
}

// Sets those of the headers `top` that have a value. Each also removes the old
// headers whose names extend its own, since those qualify it, as the id of a
// key does a kind of encryption.
void Overlay(Fields& headers, const Fields& top) {
  for (const auto& each : top) {
    if (each.second.empty()) continue;
    std::erase_if(headers, [&](const auto& header) {
      return header.first.starts_with(each.first);
    });
  }
  for (const auto& each : top) {
    if (!each.second.empty()) headers.push_back(each);
  }
}

void AddTypeFromExtension(std::string_view key, Fields& headers) {
  if (!ValueOf(headers, kContentType).empty()) return;
  // The type describes what is left once the encoding has been undone.
  if (ValueOf(headers, "content-encoding") == "gzip" && key.ends_with(".gz"))
    key = key.substr(0, key.rfind('.'));
  const std::string_view type = MediaTypeOf(key);
  if (!type.empty()) headers.emplace_back(kContentType, type);
}

// The properties and the native attributes among `given`.
absl::StatusOr<Fields> HeadersFor(const Bucket& bucket,
                                  const FileAttributes& given) {
  Fields headers;
  if (given.native) headers.assign(given.native->begin(), given.native->end());
  const std::vector<std::string>& known = bucket.traits().attributes.native;
  for (const auto& [name, value] : headers) {
    if (std::ranges::count(known, name)) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "no native attribute is named ",
                 Quote(name), "; they are ", absl::StrJoin(known, ", "));
  }
  if (given.properties) {
    // A server may answer a longer header by closing the connection.
    constexpr size_t kLongestProperty = 8 << 10;
    for (const auto& [name, value] : *given.properties) {
      if (value.size() <= kLongestProperty) continue;
      return Error(MORTISE_INVALID_ARGUMENT, "the value of ", name, " has ",
                   value.size(), " bytes; the limit is ", kLongestProperty);
    }
    headers.insert(headers.end(), given.properties->begin(),
                   given.properties->end());
  }
  const bool ascii = bucket.traits().attributes.ascii_headers;
  for (const auto& [name, value] : headers) {
    if ((ascii ? IsAscii(value) : IsUtf8(value)) && FitsHeader(value)) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "the value of ", name, " must be ",
                 ascii ? "ASCII" : "UTF-8",
                 " and not empty, with no control character and "
                 "no space at either end");
  }
  return headers;
}

// The user's metadata as the service is to be sent it.
absl::StatusOr<Fields> PairsFor(const Bucket& bucket, Kind kind,
                                const FileAttributes::Pairs& metadata) {
  Fields pairs;
  for (const auto& [name, value] : metadata) {
    const auto refuse = [&name](std::string_view why) {
      return Error(MORTISE_INVALID_ARGUMENT, "the metadata ", Quote(name), " ",
                   why);
    };
    if (name.empty()) return refuse("needs a name");
    if (!IsUtf8(name) || !IsUtf8(value)) return refuse("is not UTF-8");
    const auto encoded = bucket.EncodeMetadata(name, value);
    if (!encoded.ok()) return refuse(MessageOf(encoded.status()));
    if (bucket.traits().attributes.ignores_case && HasName(pairs, name))
      return refuse("differs from another name only by its case");
    pairs.push_back(*encoded);
  }
  const Fields own = RecordedIn(bucket, pairs, kind).own;
  if (own.empty()) return pairs;
  return Error(MORTISE_INVALID_ARGUMENT, "the metadata ", Quote(own[0].first),
               " is where the store keeps another attribute");
}

// The metadata `old`, with the mode, time, owner and user's pairs of `given`.
absl::StatusOr<Fields> ChangedMetadata(const Bucket& bucket, Kind kind,
                                       const Fields& old,
                                       FileAttributes given) {
  const AttributeRules& rules = bucket.traits().attributes;
  Recorded recorded = RecordedIn(bucket, old, kind);
  if (recorded.is_link && given.mode)
    return Error(MORTISE_INVALID_ARGUMENT, "a symlink cannot be given a mode");
  if (given.metadata) {
    MORTISE_ASSIGN_OR_RETURN(recorded.users,
                             PairsFor(bucket, kind, *given.metadata));
  }
  // An initial mode that lets everybody read says no more than having none, so
  // it gives way to a pair of the user's.
  const bool yields = HasName(recorded.users, "mode") &&
                      (given.initial_mode.value_or(0) & 0444) == 0444;
  if (!given.mode && !yields) given.mode = given.initial_mode;

  Fields metadata = PairsToRecord(given, kind, rules.time_format);
  for (const auto& [name, value] : metadata) {
    if (!HasName(recorded.users, name)) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "the metadata ", Quote(name),
                 " has a value of the user's, and is where the store would "
                 "keep another attribute");
  }
  EraseRecorded(recorded.own, given.present() & ~MORTISE_FILE_CHECKSUMS);
  metadata.insert(metadata.end(), recorded.own.begin(), recorded.own.end());
  metadata.insert(metadata.end(), recorded.users.begin(), recorded.users.end());
  if (given.metadata && BytesOf(metadata) > rules.most_metadata_bytes) {
    return Error(MORTISE_INVALID_ARGUMENT, "the metadata has ",
                 BytesOf(metadata), " bytes, and the store keeps at most ",
                 rules.most_metadata_bytes);
  }
  return metadata;
}

// `stored` with the attributes `given`. The headers `defaults` rank between
// the two.
absl::StatusOr<StoredAttributes> Changed(const Bucket& bucket,
                                         std::string_view key, Kind kind,
                                         StoredAttributes stored,
                                         const Fields& defaults,
                                         const FileAttributes& given) {
  MORTISE_ASSIGN_OR_RETURN(const Fields headers, HeadersFor(bucket, given));
  std::erase_if(stored.headers, [&](const auto& header) {
    return (IsProperty(header.first) ? given.properties : given.native)
        .has_value();
  });
  Overlay(stored.headers, defaults);
  Overlay(stored.headers, headers);
  if (kind == Kind::kFile) AddTypeFromExtension(key, stored.headers);
  MORTISE_ASSIGN_OR_RETURN(stored.custom,
                           ChangedMetadata(bucket, kind, stored.custom, given));
  return stored;
}

// The service gives an object a new time whenever it is copied or changed. This
// records the time that `object` has now, unless `stored` has a pair for the
// time already or has no room for one.
void KeepTime(const Bucket& bucket, const ObjectInfo& object,
              StoredAttributes& stored) {
  const AttributeRules& rules = bucket.traits().attributes;
  if (object.file.kind != Kind::kFile || object.file.modified_ns == 0) return;
  Fields without = stored.custom;
  EraseRecorded(without, MORTISE_FILE_TIME);
  if (without.size() != stored.custom.size()) return;
  const Fields pairs = PairsToRecord({.modified_ns = object.file.modified_ns},
                                     Kind::kFile, rules.time_format);
  if (BytesOf(stored.custom) + BytesOf(pairs) <= rules.most_metadata_bytes)
    stored.custom.insert(stored.custom.end(), pairs.begin(), pairs.end());
}

}  // namespace

bool IsProperty(std::string_view header) {
  return std::ranges::count(kPropertyNames, header) > 0;
}

Recorded RecordedIn(const Bucket& bucket, const Fields& metadata, Kind kind) {
  Recorded recorded = ReadRecorded(metadata, kind);
  for (auto& pair : std::exchange(recorded.users, {})) {
    const bool own = Lower(pair.first) == kWriteToken ||
                     HasName(bucket.traits().directory_metadata, pair.first);
    (own ? recorded.own : recorded.users).push_back(std::move(pair));
  }
  return recorded;
}

absl::StatusOr<StoredAttributes> AttributesForNew(const Bucket& bucket,
                                                  std::string_view key,
                                                  Kind kind,
                                                  const FileAttributes& given) {
  StoredAttributes fresh;
  if (kind == Kind::kDirectory)
    fresh.custom = bucket.traits().directory_metadata;
  return Changed(bucket, key, kind, std::move(fresh),
                 bucket.traits().attributes.from_options, given);
}

absl::StatusOr<StoredAttributes> PlainPairsOf(const WriteOptions& options) {
  for (const mortise_pair& pair : options.metadata) {
    if (IsUtf8(View(pair.name)) && IsUtf8(View(pair.value))) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "the metadata ",
                 Quote(View(pair.name)), " is not UTF-8");
  }
  const FileAttributes hinted = HintedAttributes(options);
  StoredAttributes plain;
  if (hinted.properties)
    plain.headers.assign(hinted.properties->begin(), hinted.properties->end());
  for (const auto& [name, value] :
       hinted.metadata.value_or(FileAttributes::Pairs()))
    plain.custom.emplace_back(Lower(name), value);
  return plain;
}

FileAttributes GivenToWriter(const Bucket& bucket,
                             const WriteOptions& options) {
  FileAttributes given = options.attributes;
  if (!options.is_copy) return given;
  for (const auto& option : bucket.traits().attributes.from_options) {
    if (option.second.empty()) continue;
    const auto is_overridden = [&](const auto& pair) {
      return pair.first.starts_with(option.first);
    };
    if (given.properties) std::erase_if(*given.properties, is_overridden);
    if (given.native) std::erase_if(*given.native, is_overridden);
  }
  return given;
}

absl::StatusOr<StoredAttributes> AttributesForWriter(
    const Bucket& bucket, std::string_view key, const FileAttributes& given,
    const StoredAttributes& plain, const StoredAttributes* base) {
  StoredAttributes stored;
  Fields defaults;
  if (base) {
    // The time and the checksums were those of the old content, and a link that
    // is added to becomes a file.
    stored = {base->headers, base->custom};
    const bool was_link = ReadRecorded(stored.custom, Kind::kFile).is_link;
    EraseRecorded(stored.custom, MORTISE_FILE_TIME | MORTISE_FILE_CHECKSUMS |
                                     (was_link ? MORTISE_FILE_MODE : 0));
    // The old type outlasts a list of properties that has none.
    defaults = {{Cat(kContentType), Cat(ValueOf(base->headers, kContentType))}};
  }
  Overlay(defaults, bucket.traits().attributes.from_options);
  Overlay(defaults, plain.headers);
  const uint64_t ignored = base ? MORTISE_FILE_INITIAL_MODE : 0;
  MORTISE_ASSIGN_OR_RETURN(
      stored, Changed(bucket, key, Kind::kFile, std::move(stored), defaults,
                      given.Only(~ignored)));
  if (plain.custom.empty()) return stored;
  MORTISE_ASSIGN_OR_RETURN(
      const Fields overriding,
      ChangedMetadata(bucket, Kind::kFile, {}, given.Only(~ignored)));
  for (const auto& pair : plain.custom) {
    if (HasName(overriding, pair.first)) continue;
    std::erase_if(stored.custom, [&](const auto& old) {
      return Lower(old.first) == pair.first;
    });
    stored.custom.push_back(pair);
  }
  return stored;
}

absl::StatusOr<StoredAttributes> AttributesForChange(
    const Bucket& bucket, std::string_view key, const ObjectInfo& object,
    const FileAttributes& given) {
  return Changed(bucket, key, object.file.kind, object.attributes, {}, given);
}

StoredAttributes AttributesForCopy(const Bucket& bucket,
                                   const ObjectInfo& source,
                                   std::string_view key, bool keeps_time) {
  StoredAttributes stored = source.attributes;
  Overlay(stored.headers, bucket.traits().attributes.from_options);
  AddTypeFromExtension(key, stored.headers);
  if (keeps_time) KeepTime(bucket, source, stored);
  return stored;
}

absl::Status ChangeAttributes(const Context& context, Bucket& bucket,
                              std::string_view key, const ObjectInfo& object,
                              const FileAttributes& given) {
  Target target{std::string(key), {}, object.file.version};
  MORTISE_ASSIGN_OR_RETURN(target.attributes,
                           AttributesForChange(bucket, key, object, given));
  if (std::ranges::is_permutation(target.attributes.headers,
                                  object.attributes.headers) &&
      std::ranges::is_permutation(target.attributes.custom,
                                  object.attributes.custom)) {
    return absl::OkStatus();
  }
  KeepTime(bucket, object, target.attributes);
  const absl::Status status = bucket.Update(context, object, target);
  const bool raced = status == SourceChanged() || status == UploadConflict() ||
                     absl::IsNotFound(status);
  return raced ? VersionChanged() : status;
}

}  // namespace mortise::objects
