// Defects in reading, keeping and setting attributes.

#include "absl/strings/ascii.h"
#include "internal/conversions.h"
#include "mortise/basic_call.h"
#include "patching.h"

namespace mortise::broken {
namespace {

using Alteration = void (*)(FileAttributes&);

// Lets `alter` change the attributes in an info.
void AlterInfo(mortise_file_info* info, Alteration alter) {
  if (info->struct_size < sizeof *info || !info->attributes.data) return;
  FileAttributes attributes =
      FromC(static_cast<const mortise_file_attributes*>(info->attributes.data));
  mortise_release_buffer(&info->attributes);
  alter(attributes);
  info->attributes = AttributesToBuffer(
      std::make_shared<FileAttributes>(std::move(attributes)));
}

template <Alteration Alter>
void AlterReaderInfo() {
  offered.fs.open_reader = [](auto call, auto fs, auto path, auto hints,
                              auto reader, mortise_file_info* info) {
    const mortise_code code =
        real.fs.open_reader(call, fs, path, hints, reader, info);
    if (!code) AlterInfo(info, Alter);
    return code;
  };
}

// Lets `Alter` change the attributes that stat and open_reader give.
template <Alteration Alter>
void AlterRead() {
  AlterReaderInfo<Alter>();
  offered.fs.stat = [](auto call, auto fs, auto path, auto flags,
                       mortise_file_info* info) {
    const mortise_code code = real.fs.stat(call, fs, path, flags, info);
    if (!code) AlterInfo(info, Alter);
    return code;
  };
}

mortise_code OpenWriterWith(const FileAttributes& attributes,
                            mortise_call* call, mortise_fs* fs,
                            mortise_string path,
                            const mortise_write_options* options,
                            mortise_writer** writer) {
  const AttributesInC in_c(attributes);
  mortise_write_options changed = *options;
  changed.attributes = in_c.get();
  return OpenWriterAs(options->mode, call, fs, path, &changed, writer);
}

FileAttributes GivenIn(const mortise_write_options* options) {
  return options->attributes ? FromC(options->attributes) : FileAttributes();
}

// Lets `Alter` change the attributes that a writer is given.
template <Alteration Alter>
void AlterWritten() {
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    FileAttributes attributes = GivenIn(options);
    Alter(attributes);
    return OpenWriterWith(attributes, call, fs, path, options, writer);
  };
}

template <uint64_t Bits>
void Drop(FileAttributes& attributes) {
  attributes = attributes.Only(~Bits);
}

void TimeInSeconds(FileAttributes& attributes) {
  if (attributes.modified_ns) *attributes.modified_ns /= 1'000'000'000;
}

void ModeWithType(FileAttributes& attributes) {
  if (attributes.mode) *attributes.mode |= 0100000;
}

void EmptyLinkTarget(FileAttributes& attributes) {
  if (!attributes.link_target) attributes.link_target.emplace();
}

void ApplyUmask(FileAttributes& attributes) {
  if (attributes.mode) *attributes.mode &= ~022;
}

void TakeZeroTimeForNone(FileAttributes& attributes) {
  if (attributes.modified_ns == 0) attributes.modified_ns.reset();
}

void TrimMetadata(FileAttributes& attributes) {
  if (!attributes.metadata) return;
  for (auto& pair : *attributes.metadata)
    absl::StripAsciiWhitespace(&pair.second);
}

void ShowOwnPair(FileAttributes& attributes) {
  if (attributes.metadata && attributes.mode) {
    attributes.metadata->emplace("mode", Cat(*attributes.mode));
  }
}

void PreferInitialMode(FileAttributes& attributes) {
  if (attributes.initial_mode) attributes.mode.reset();
}

void UpperCaseChecksums(FileAttributes& attributes) {
  if (!attributes.checksums) return;
  for (auto& pair : *attributes.checksums) absl::AsciiStrToUpper(&pair.second);
}

void CallTagMd5(FileAttributes& attributes) {
  attributes.checksums = {{"md5", std::string(32, 'a')}};
}

FileAttributes AttributesAt(mortise_fs* fs, mortise_string path) {
  mortise_basic_call own;
  auto info = NewStruct<mortise_file_info>();
  if (real.fs.stat(mortise_basic_call_init(&own), fs, path,
                   MORTISE_FILE_ALL_ATTRIBUTES, &info)) {
    return {};
  }
  const Buffer version(info.version);
  const Buffer held(info.attributes);
  if (!info.attributes.data) return {};
  return FromC(
      static_cast<const mortise_file_attributes*>(info.attributes.data));
}

// It gives a private file the usual mode at first, and its own after the
// commit.
void SetModeAfterCommit() {
  static std::optional<uint32_t> pending;
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    FileAttributes attributes = GivenIn(options);
    pending = std::exchange(attributes.mode, 0644);
    return OpenWriterWith(attributes, call, fs, path, options, writer);
  };
  offered.fs.commit = [](auto call, auto writer, auto version) {
    if (const mortise_code code = real.fs.commit(call, writer, version))
      return code;
    Dawdle();
    const Origin origin = origins.Get(writer);
    return real.fs.set_attributes(call, origin.fs, ToC(origin.path),
                                  AttributesInC({.mode = pending}).get(), 0);
  };
}

void TightenDirectoryAfterwards() {
  offered.fs.make_directory_with = [](auto call, auto fs, auto path,
                                      auto attributes) {
    if (const mortise_code code = real.fs.make_directory(call, fs, path))
      return code;
    Dawdle();
    return real.fs.set_attributes(call, fs, path, attributes, 0);
  };
}

void InheritMetadata() {
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    FileAttributes attributes = GivenIn(options);
    if (!attributes.metadata)
      attributes.metadata = AttributesAt(fs, path).metadata;
    return OpenWriterWith(attributes, call, fs, path, options, writer);
  };
}

// It lets a reader have the attributes that the first reader of all had.
void CacheReaderAttributes(FileAttributes& attributes) {
  static const FileAttributes kFirst = attributes;
  attributes = kFirst;
}

// The buffer points to a struct that the next call overwrites.
void ReuseAttributesStruct() {
  offered.fs.stat = [](auto call, auto fs, auto path, uint64_t flags,
                       mortise_file_info* info) {
    static mortise_file_attributes scratch;
    const mortise_code code = real.fs.stat(call, fs, path, flags, info);
    if (code || !(flags & MORTISE_FILE_ALL_ATTRIBUTES)) return code;
    scratch =
        *static_cast<const mortise_file_attributes*>(info->attributes.data);
    scratch.present &= MORTISE_FILE_MODE | MORTISE_FILE_TIME;
    info->attributes.data = &scratch;
    Dawdle();
    return code;
  };
}

void NeverReleaseAttributes() {
  offered.fs.stat = [](auto call, auto fs, auto path, uint64_t flags,
                       mortise_file_info* info) {
    const mortise_code code = real.fs.stat(call, fs, path, flags, info);
    if (!code && (flags & MORTISE_FILE_ALL_ATTRIBUTES))
      info->attributes.release = nullptr;
    return code;
  };
}

// Lets `Alter` change what set_attributes is given. It also sees what the file
// has.
template <void (*Alter)(FileAttributes& given, const FileAttributes& had)>
void AlterSet() {
  offered.fs.set_attributes = [](auto call, auto fs, auto path, auto given,
                                 auto flags) {
    FileAttributes attributes = FromC(given);
    Alter(attributes, AttributesAt(fs, path));
    return real.fs.set_attributes(call, fs, path,
                                  AttributesInC(attributes).get(), flags);
  };
}

void ClearOtherMetadata(FileAttributes& given, const FileAttributes&) {
  if (!given.metadata) given.metadata.emplace();
}

void MergeMetadata(FileAttributes& given, const FileAttributes& had) {
  if (given.metadata && had.metadata) {
    given.metadata->insert(had.metadata->begin(), had.metadata->end());
  }
}

void IgnoreEmptyList(FileAttributes& given, const FileAttributes&) {
  if (given.metadata && given.metadata->empty()) given.metadata.reset();
}

void IgnoreLinkTarget(FileAttributes& given, const FileAttributes&) {
  given.link_target.reset();
}

// It sets attributes by uploading the file again, without its content.
void TruncateOnSet() {
  offered.fs.set_attributes = [](auto call, auto fs, auto path, auto given,
                                 auto flags) {
    const FileAttributes had = AttributesAt(fs, path);
    Touch(call, fs, Cat(View(path)));
    real.fs.set_attributes(call, fs, path, AttributesInC(had).get(), flags);
    return real.fs.set_attributes(call, fs, path, given, flags);
  };
}

}  // namespace

std::vector<Variant> AttributeVariants() {
  return {
      {"time_in_seconds", "memory", "attributes-read/time-of-new-file",
       Rule::kAttributesRead, AlterRead<TimeInSeconds>},
      {"mode_with_file_type", "posix", "attributes-read/form",
       Rule::kAttributesRead, AlterRead<ModeWithType>},
      {"file_with_link_target", "memory", "attributes-read/form",
       Rule::kAttributesRead, AlterRead<EmptyLinkTarget>},
      {"reader_lacks_metadata", "memory", "attributes-read/agree",
       Rule::kAttributesRead, AlterReaderInfo<Drop<MORTISE_FILE_METADATA>>},
      {"reader_has_stale_attributes", "memory",
       "attributes-read/of-its-content", Rule::kAttributesRead,
       AlterReaderInfo<CacheReaderAttributes>},
      {"attributes_only_with_mode", "memory", "attributes-read/each-alone",
       Rule::kAttributesRead,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, uint64_t flags,
                              auto info) {
           if (!(flags & MORTISE_FILE_MODE)) flags &= MORTISE_STAT_NO_FOLLOW;
           return real.fs.stat(call, fs, path, flags, info);
         };
       }},
      {"attributes_unasked", "memory", "attributes-read/unasked",
       Rule::kAttributesRead,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, auto flags,
                              auto info) {
           return real.fs.stat(call, fs, path, flags | MORTISE_FILE_TIME, info);
         };
       }},
      {"overruns_info_of_older_host", "memory", "attributes-read/unasked",
       Rule::kOutStruct,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, auto flags,
                              mortise_file_info* info) {
           info->attributes = {};
           return real.fs.stat(call, fs, path, flags, info);
         };
       }},
      {"attributes_in_scratch_memory", "memory", "release/attributes",
       Rule::kBufferLifetime, ReuseAttributesStruct},
      {"leaks_attributes", "memory", "leaks/buffers", Rule::kNoLeak,
       NeverReleaseAttributes},

      {"umask_narrows_mode", "memory", "attributes-kept/mode",
       Rule::kAttributesKept, AlterWritten<ApplyUmask>},
      {"epoch_taken_for_no_time", "memory", "attributes-kept/time",
       Rule::kAttributesKept, AlterWritten<TakeZeroTimeForNone>},
      {"drops_owner", "memory", "attributes-kept/owner", Rule::kAttributesKept,
       AlterWritten<Drop<MORTISE_FILE_OWNER>>},
      {"drops_properties", "memory", "attributes-kept/properties",
       Rule::kAttributesKept, AlterWritten<Drop<MORTISE_FILE_PROPERTIES>>},
      {"drops_native", "memory", "attributes-kept/native",
       Rule::kAttributesKept, AlterWritten<Drop<MORTISE_FILE_NATIVE>>},
      {"trims_metadata", "memory", "attributes-kept/odd-metadata",
       Rule::kAttributesKept, AlterWritten<TrimMetadata>},
      {"shows_own_metadata", "memory", "attributes-kept/metadata",
       Rule::kAttributesKept, AlterRead<ShowOwnPair>},
      {"replaced_file_keeps_metadata", "flat", "attributes-kept/replaced",
       Rule::kAttributesKept, InheritMetadata},
      {"directory_drops_attributes", "memory", "attributes-kept/directory",
       Rule::kAttributesKept,
       [] {
         offered.fs.make_directory_with = [](auto call, auto fs, auto path,
                                             auto) {
           return real.fs.make_directory(call, fs, path);
         };
       }},
      {"unclaimed_owner_dropped", "memory", "unclaimed/owner",
       Rule::kUnclaimedRefused,
       [] {
         Unclaim<MORTISE_FS_KEEPS_OWNER>();
         AlterWritten<Drop<MORTISE_FILE_OWNER>>();
       }},
      {"claims_mode_without_setting", "memory", "load", Rule::kClaimedSlots,
       Unclaim<MORTISE_FS_SET_ATTRIBUTES | MORTISE_FS_DIRECTORY_ATTRIBUTES>},

      {"mode_set_after_file_shows", "memory", "race/new-file-observed",
       Rule::kAttributesAtCreation, SetModeAfterCommit},
      {"sync_shows_private_file", "posix",
       "attributes-at-creation/while-written", Rule::kAttributesAtCreation,
       SetModeAfterCommit},
      {"directory_tightened_afterwards", "posix", "race/new-directory-observed",
       Rule::kAttributesAtCreation, TightenDirectoryAfterwards},
      {"initial_mode_ignored", "posix", "initial-mode/file", Rule::kInitialMode,
       AlterWritten<Drop<MORTISE_FILE_INITIAL_MODE>>},
      {"initial_mode_overrides_mode", "memory", "initial-mode/file",
       Rule::kInitialMode, AlterWritten<PreferInitialMode>},

      {"checksum_not_verified", "flat", "checksums/given", Rule::kChecksums,
       AlterWritten<Drop<MORTISE_FILE_CHECKSUMS>>},
      {"checksum_in_upper_case", "flat", "checksums/form", Rule::kChecksums,
       AlterRead<UpperCaseChecksums>},
      {"tag_given_as_md5", "flat", "checksums/current", Rule::kChecksums,
       AlterRead<CallTagMd5>},

      {"set_drops_other_attributes", "memory", "set-attributes/mode",
       Rule::kSetAttributes, AlterSet<ClearOtherMetadata>},
      {"set_merges_metadata", "memory", "set-attributes/metadata",
       Rule::kSetAttributes, AlterSet<MergeMetadata>},
      {"set_ignores_empty_list", "memory", "set-attributes/empty-lists",
       Rule::kSetAttributes, AlterSet<IgnoreEmptyList>},
      {"set_ignores_link_target", "memory", "set-attributes/invalid",
       Rule::kSetAttributes, AlterSet<IgnoreLinkTarget>},
      {"set_truncates", "memory", "set-attributes/time", Rule::kSetAttributes,
       TruncateOnSet},
      {"set_on_missing_succeeds", "memory", "set-attributes/every-path",
       Rule::kPathCodes,
       [] {
         offered.fs.set_attributes = [](auto... all) {
           const mortise_code code = real.fs.set_attributes(all...);
           return code == MORTISE_NOT_FOUND ? 0 : code;
         };
       }},
      {"set_ignores_cancellation", "memory", "interrupt/cancelled",
       Rule::kInterruptible,
       [] {
         offered.fs.set_attributes = [](mortise_call*, auto... rest) {
           mortise_basic_call own;
           return real.fs.set_attributes(mortise_basic_call_init(&own),
                                         rest...);
         };
       }},
      {"copy_ignores_keep_flag", "posix", "copy-attributes/kept",
       Rule::kCopyAttributes,
       [] {
         offered.fs.copy = [](auto call, auto fs, auto from, auto to,
                              uint64_t flags) {
           return real.fs.copy(call, fs, from, to, flags & MORTISE_NO_REPLACE);
         };
       }},
      {"copy_widens_mode", "memory", "copy-attributes/plain",
       Rule::kCopyAttributes,
       [] {
         offered.fs.copy = [](auto call, auto fs, auto from, auto to,
                              auto flags) {
           real.fs.copy(call, fs, from, to, flags);
           return real.fs.set_attributes(
               call, fs, to, AttributesInC({.mode = 0644}).get(), 0);
         };
       }},
  };
}

}  // namespace mortise::broken
