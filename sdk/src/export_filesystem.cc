// Export: the C table through which a FileSystem is called.

#include "base/capabilities.h"
#include "internal/conversions.h"
#include "internal/crossing.h"
#include "internal/unscreened.h"
#include "mortise/sdk/filesystem.h"

namespace mortise {
namespace {

using Instance = std::shared_ptr<FileSystem>;

// What a mortise_fs handle points to.
struct Exported {
  Instance fs;
  bool screens;  // Whether unclaimed modes and flags are refused here.
};

// A reader, writer or cursor, which is destroyed before it lets go of its
// filesystem.
template <typename T>
struct Child {
  Instance fs;
  std::unique_ptr<T> object;
};

Instance& Of(mortise_fs* fs) { return reinterpret_cast<Exported*>(fs)->fs; }

// `verdict` is the result of checking a call's arguments. It is returned,
// unless the filesystem was exported with ExportUnscreened.
absl::Status Screen(mortise_fs* fs, absl::Status verdict) {
  return reinterpret_cast<Exported*>(fs)->screens ? std::move(verdict)
                                                  : absl::OkStatus();
}

template <typename T>
T& Object(void* handle) {
  return *static_cast<Child<T>*>(handle)->object;
}

template <typename T, typename CHandle>
absl::Status Adopt(mortise_fs* fs, absl::StatusOr<std::unique_ptr<T>> object,
                   CHandle** handle) {
  if (!object.ok()) return std::move(object).status();
  if (!*object) return Error(MORTISE_INTERNAL, "the plugin opened nothing");
  *handle =
      reinterpret_cast<CHandle*>(new Child<T>{Of(fs), *std::move(object)});
  return absl::OkStatus();
}

template <typename T, typename CHandle>
void ReleaseChild(CHandle* handle) {
  delete reinterpret_cast<Child<T>*>(handle);
}

// `wanted` has the bits of the attributes that the caller has asked for.
void Fill(const FileInfo& from, uint64_t wanted, mortise_file_info* to) {
  // A caller that was built for revision 1 has no field for attributes.
  if (wanted && from.attributes &&
      to->struct_size >= offsetof(mortise_file_info, attributes) +
                             sizeof to->attributes) [[unlikely]] {
    to->attributes = AttributesToBuffer(from.attributes);
  }
  to->kind = static_cast<int64_t>(from.kind);
  to->size = from.size;
  to->modified_ns = from.modified_ns;
  to->volume_id = from.volume_id;
  to->file_id = from.file_id;
  to->version = {};
  if (from.version.empty()) return;
  char* copy = new char[from.version.size()];
  to->version = {copy, from.version.copy(copy, from.version.size()), copy,
                 [](void* owner) { delete[] static_cast<char*>(owner); }};
}

void Release(mortise_fs* fs) { delete reinterpret_cast<Exported*>(fs); }

uint64_t Capabilities(mortise_fs* fs) { return Of(fs)->capabilities(); }

absl::Status ScreenFor(mortise_fs* fs, uint64_t capability) {
  return Screen(fs, Require(Capabilities(fs), capability));
}

// Hands a text result to the caller, who may not want it.
absl::Status Give(absl::StatusOr<std::string> text, mortise_buffer* out) {
  if (!text.ok()) return std::move(text).status();
  if (out) *out = Buffer::Of(*std::move(text)).Detach();
  return absl::OkStatus();
}

const void* FindInterface(mortise_fs* fs, mortise_string id,
                          void** self) noexcept {
  const Interface found = Of(fs)->FindInterface(View(id));
  *self = found.self;
  return found.table;
}

// Stat and ReadAt may be as cheap as one system call, so the cost of each
// further function call would be measurable. They are therefore flattened.
[[gnu::flatten]] mortise_code Stat(mortise_call* call, mortise_fs* fs,
                                   mortise_string path, uint64_t flags,
                                   mortise_file_info* info) {
  return ServeInline(call, [&](const Context& context) -> absl::Status {
    if (flags) {
      MORTISE_RETURN_IF_ERROR(
          Screen(fs, CheckStatFlags(Capabilities(fs), flags)));
    }
    auto found = Of(fs)->Stat(context, View(path), flags);
    if (!found.ok()) return std::move(found).status();
    Fill(*found, flags & MORTISE_FILE_ALL_ATTRIBUTES, info);
    return absl::OkStatus();
  });
}

mortise_code OpenReader(mortise_call* call, mortise_fs* fs, mortise_string path,
                        const mortise_read_hints* hints,
                        mortise_reader** reader, mortise_file_info* info) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const ReadHints converted = FromC(hints);
    MORTISE_RETURN_IF_ERROR(
        Adopt(fs, Of(fs)->OpenReader(context, View(path), converted), reader));
    Fill(Object<Reader>(*reader).info(), converted.attributes, info);
    return absl::OkStatus();
  });
}

[[gnu::flatten]] mortise_code ReadAt(mortise_call* call, mortise_reader* reader,
                                     uint64_t offset, void* data, uint64_t size,
                                     uint64_t* count) {
  return ServeInline(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        *count, Object<Reader>(reader).ReadAt(
                    context, offset, {static_cast<char*>(data), size}));
    return absl::OkStatus();
  });
}

mortise_code ReadRanges(mortise_call* call, mortise_reader* reader,
                        mortise_range* ranges, uint64_t range_count) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    std::vector<Range> converted(range_count);
    for (uint64_t i = 0; i < range_count; ++i) {
      const mortise_range range = ReadStruct(ranges, i);
      converted[i] = {range.offset,
                      {static_cast<char*>(range.data), range.size}};
    }
    MORTISE_RETURN_IF_ERROR(
        Object<Reader>(reader).ReadRanges(context, converted));
    for (uint64_t i = 0; i < range_count; ++i) {
      ElementAt(ranges, i).count = converted[i].count;
    }
    return absl::OkStatus();
  });
}

mortise_code Map(mortise_call* call, mortise_reader* reader,
                 mortise_buffer* content) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(Buffer mapped,
                             Object<Reader>(reader).Map(context));
    *content = mapped.Detach();
    return absl::OkStatus();
  });
}

mortise_code OpenCursor(mortise_call* call, mortise_fs* fs, mortise_string path,
                        uint64_t flags, mortise_cursor** cursor) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckListFlags(Capabilities(fs), flags)));
    return Adopt(fs, Of(fs)->OpenCursor(context, View(path), flags), cursor);
  });
}

mortise_code NextEntries(mortise_call* call, mortise_cursor* cursor,
                         const mortise_entry_sink* sink) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const std::vector<Entry> batch,
                             Object<Cursor>(cursor).Next(context));
    for (const Entry& entry : batch) {
      const mortise_entry converted = ToC(entry);
      sink->add(sink->self, &converted);
    }
    return absl::OkStatus();
  });
}

mortise_code OpenWriter(mortise_call* call, mortise_fs* fs, mortise_string path,
                        const mortise_write_options* options,
                        mortise_writer** writer) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const WriteOptions converted, GivenFromC(options));
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckWriteOptions(Capabilities(fs), converted)));
    return Adopt(fs, Of(fs)->OpenWriter(context, View(path), converted),
                 writer);
  });
}

mortise_code Write(mortise_call* call, mortise_writer* writer, const void* data,
                   uint64_t size) {
  return Serve(call, [&](const Context& context) {
    return Object<Writer>(writer).Write(context,
                                        {static_cast<const char*>(data), size});
  });
}

mortise_code Sync(mortise_call* call, mortise_writer* writer) {
  return Serve(call, [&](const Context& context) {
    return Object<Writer>(writer).Sync(context);
  });
}

mortise_code Commit(mortise_call* call, mortise_writer* writer,
                    mortise_buffer* version) {
  return Serve(call, [&](const Context& context) {
    return Give(Object<Writer>(writer).Commit(context), version);
  });
}

template <auto Method>
mortise_code OnPath(mortise_call* call, mortise_fs* fs, mortise_string path) {
  return Serve(call, [&](const Context& context) {
    return (*Of(fs).*Method)(context, View(path));
  });
}

mortise_code RemoveFiles(mortise_call* call, mortise_fs* fs,
                         const mortise_string* paths, uint64_t path_count,
                         mortise_code* codes) {
  // If the filesystem throws an exception, these codes remain.
  std::fill_n(codes, path_count, MORTISE_INTERNAL);
  return Serve(call, [&](const Context& context) {
    std::vector<std::string_view> views(path_count);
    std::transform(paths, paths + path_count, views.begin(), View);
    return Of(fs)->RemoveFiles(context, views, {codes, path_count});
  });
}

template <auto Method, auto CheckFlags>
mortise_code OnTwoPaths(mortise_call* call, mortise_fs* fs, mortise_string from,
                        mortise_string to, uint64_t flags) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(Screen(fs, CheckFlags(Capabilities(fs), flags)));
    return (*Of(fs).*Method)(context, View(from), View(to), flags);
  });
}

mortise_code SetAttributes(mortise_call* call, mortise_fs* fs,
                           mortise_string path,
                           const mortise_file_attributes* attributes,
                           uint64_t flags) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const auto given, GivenFromC(attributes));
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckSetAttributes(Capabilities(fs), given, flags)));
    return Of(fs)->SetAttributes(context, View(path), given, flags);
  });
}

mortise_code MakeDirectoryWith(mortise_call* call, mortise_fs* fs,
                               mortise_string path,
                               const mortise_file_attributes* attributes) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const auto given, GivenFromC(attributes));
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckDirectoryAttributes(Capabilities(fs), given)));
    return Of(fs)->MakeDirectoryWith(context, View(path), given);
  });
}

mortise_code MakeLink(mortise_call* call, mortise_fs* fs, mortise_string path,
                      mortise_string target,
                      const mortise_file_attributes* attributes,
                      uint64_t flags) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const auto given, GivenFromC(attributes));
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckNewLink(Capabilities(fs), View(target), given, flags)));
    return Of(fs)->MakeLink(context, View(path), View(target), given, flags);
  });
}

mortise_code IssueTicket(mortise_call* call, mortise_fs* fs,
                         mortise_string path, mortise_buffer* ticket) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(ScreenFor(fs, MORTISE_FS_COPY_BETWEEN));
    return Give(Of(fs)->IssueTicket(context, View(path)), ticket);
  });
}

mortise_code CopyByTicket(mortise_call* call, mortise_fs* fs, mortise_string to,
                          mortise_string ticket, uint64_t flags) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(
        Screen(fs, CheckTicketFlags(Capabilities(fs), flags)));
    return Of(fs)->CopyByTicket(context, View(to), View(ticket), flags);
  });
}

mortise_code OpenVersion(mortise_call* call, mortise_fs* fs,
                         mortise_string path, mortise_string version_id,
                         const mortise_read_hints* hints,
                         mortise_reader** reader, mortise_file_info* info) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(ScreenFor(fs, MORTISE_FS_OLD_VERSIONS));
    const ReadHints converted = FromC(hints);
    MORTISE_RETURN_IF_ERROR(Adopt(
        fs,
        Of(fs)->OpenVersion(context, View(path), View(version_id), converted),
        reader));
    Fill(Object<Reader>(*reader).info(), converted.attributes, info);
    return absl::OkStatus();
  });
}

template <auto Method>
mortise_code OnBucket(mortise_call* call, mortise_fs* fs, mortise_string path) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(ScreenFor(fs, MORTISE_FS_BUCKETS));
    return (*Of(fs).*Method)(context, View(path));
  });
}

mortise_code SignUrl(mortise_call* call, mortise_fs* fs, mortise_string path,
                     const mortise_sign_options* options, mortise_buffer* url) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_RETURN_IF_ERROR(ScreenFor(fs, MORTISE_FS_SIGN));
    const mortise_sign_options given = ReadStruct(options);
    return Give(Of(fs)->SignUrl(context, View(path),
                                {View(given.method), given.lifetime_s}),
                url);
  });
}

constexpr mortise_fs_table kTable = {
    .struct_size = sizeof(mortise_fs_table),
    .create = nullptr,
    .release = Release,
    .capabilities = Capabilities,
    .find_interface = FindInterface,
    .stat = Stat,
    .open_reader = OpenReader,
    .read_at = ReadAt,
    .read_ranges = ReadRanges,
    .map = Map,
    .release_reader = ReleaseChild<Reader>,
    .open_cursor = OpenCursor,
    .next_entries = NextEntries,
    .release_cursor = ReleaseChild<Cursor>,
    .open_writer = OpenWriter,
    .write = Write,
    .sync = Sync,
    .commit = Commit,
    .release_writer = ReleaseChild<Writer>,
    .make_directory = OnPath<&FileSystem::MakeDirectory>,
    .remove_directory = OnPath<&FileSystem::RemoveDirectory>,
    .remove_file = OnPath<&FileSystem::RemoveFile>,
    .remove_files = RemoveFiles,
    .rename = OnTwoPaths<&FileSystem::Rename, CheckRenameFlags>,
    .copy = OnTwoPaths<&FileSystem::Copy, CheckCopyFlags>,
    .set_attributes = SetAttributes,
    .make_directory_with = MakeDirectoryWith,
    .make_link = MakeLink,
    .issue_ticket = IssueTicket,
    .copy_by_ticket = CopyByTicket,
    .open_version = OpenVersion,
    .make_bucket = OnBucket<&FileSystem::MakeBucket>,
    .remove_bucket = OnBucket<&FileSystem::RemoveBucket>,
    .sign_url = SignUrl,
};

}  // namespace

const mortise_fs_table* ExportedFileSystemTable() { return &kTable; }

mortise_fs* Export(std::shared_ptr<FileSystem> fs) {
  return reinterpret_cast<mortise_fs*>(new Exported{std::move(fs), true});
}

mortise_fs* ExportUnscreened(std::shared_ptr<FileSystem> fs) {
  return reinterpret_cast<mortise_fs*>(new Exported{std::move(fs), false});
}

}  // namespace mortise
