// Import: the FileSystem that calls a C table. A NULL slot falls to the base
// class, which answers UNIMPLEMENTED. An answer that would make the caller read
// out of bounds is refused here; the validate layer checks the rest.

#include <cstring>

#include "base/capabilities.h"
#include "internal/conversions.h"
#include "internal/crossing.h"
#include "mortise/sdk/filesystem.h"

namespace mortise {
namespace {

// A plugin's filesystem, with a copy of the table that serves it. Readers,
// writers and cursors share it, so that they are released before it is.
struct Instance {
  mortise_fs_table table;
  Handle<mortise_fs> fs;
};
using SharedInstance = std::shared_ptr<const Instance>;

// A kind that a later revision adds is taken as "other".
Kind KindOf(int64_t kind) {
  const bool known = kind >= MORTISE_KIND_FILE && kind <= MORTISE_KIND_OTHER;
  return known ? static_cast<Kind>(kind) : Kind::kOther;
}

[[gnu::noinline]] std::shared_ptr<const FileAttributes> TakeAttributes(
    const mortise_buffer& lent) {
  const Buffer owned(lent);
  return std::make_shared<FileAttributes>(
      FromC(static_cast<const mortise_file_attributes*>(lent.data)));
}

// Converts the info, and releases its buffers.
FileInfo Take(const mortise_file_info& info) {
  const Buffer version(info.version);
  return {KindOf(info.kind),
          info.size,
          info.modified_ns,
          std::string(version.view()),
          info.volume_id,
          info.file_id,
          info.attributes.data ? TakeAttributes(info.attributes) : nullptr};
}

absl::Status CheckCount(uint64_t count, uint64_t size) {
  if (count <= size) return absl::OkStatus();
  return Error(MORTISE_INTERNAL, "the plugin claims to have read ", count,
               " bytes into a buffer of ", size);
}

// The next three classes each own a handle of the plugin's, and turn the
// methods of their interface into calls on it.
class ImportedReader final : public Reader {
 public:
  ImportedReader(SharedInstance instance, mortise_reader* reader, FileInfo info)
      : Reader(std::move(info)),
        instance_(std::move(instance)),
        reader_(reader, {instance_->table.release_reader}) {}

  [[gnu::flatten]] absl::StatusOr<uint64_t> ReadAt(
      const Context& context, uint64_t offset, std::span<char> data) override {
    uint64_t count = 0;
    MORTISE_RETURN_IF_ERROR(InvokeInline(context, [&](mortise_call* call) {
      return instance_->table.read_at(call, reader_.get(), offset, data.data(),
                                      data.size(), &count);
    }));
    MORTISE_RETURN_IF_ERROR(CheckCount(count, data.size()));
    return count;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    const auto slot = instance_->table.read_ranges;
    if (!slot) return Reader::ReadRanges(context, ranges);
    // One more than needed, so that the pointer is not NULL for no ranges.
    std::vector<mortise_range> converted(ranges.size() + 1,
                                         NewStruct<mortise_range>());
    for (size_t i = 0; i < ranges.size(); ++i) {
      converted[i].offset = ranges[i].offset;
      converted[i].size = ranges[i].data.size();
      converted[i].data = ranges[i].data.data();
    }
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return slot(call, reader_.get(), converted.data(), ranges.size());
    }));
    for (size_t i = 0; i < ranges.size(); ++i) {
      MORTISE_RETURN_IF_ERROR(
          CheckCount(converted[i].count, ranges[i].data.size()));
      ranges[i].count = converted[i].count;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    if (!instance_->table.map) return Reader::Map(context);
    mortise_buffer content{};
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return instance_->table.map(call, reader_.get(), &content);
    }));
    return Buffer(content);
  }

 private:
  SharedInstance instance_;
  Handle<mortise_reader> reader_;
};

class ImportedWriter final : public Writer {
 public:
  ImportedWriter(SharedInstance instance, mortise_writer* writer)
      : instance_(std::move(instance)),
        writer_(writer, {instance_->table.release_writer}) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    return Invoke(context, [&](mortise_call* call) {
      return instance_->table.write(call, writer_.get(), data.data(),
                                    data.size());
    });
  }

  absl::Status Sync(const Context& context) override {
    if (!instance_->table.sync) return Writer::Sync(context);
    return Invoke(context, [&](mortise_call* call) {
      return instance_->table.sync(call, writer_.get());
    });
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    mortise_buffer version{};
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return instance_->table.commit(call, writer_.get(), &version);
    }));
    return std::string(Buffer(version).view());
  }

 private:
  SharedInstance instance_;
  Handle<mortise_writer> writer_;
};

class ImportedCursor final : public Cursor {
 public:
  ImportedCursor(SharedInstance instance, mortise_cursor* cursor)
      : instance_(std::move(instance)),
        cursor_(cursor, {instance_->table.release_cursor}) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    std::vector<Entry> batch;
    const mortise_entry_sink sink{
        sizeof sink, &batch,
        [](void* self, const mortise_entry* entry) noexcept {
          static_cast<std::vector<Entry>*>(self)->push_back(FromC(entry));
        }};
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return instance_->table.next_entries(call, cursor_.get(), &sink);
    }));
    return batch;
  }

 private:
  SharedInstance instance_;
  Handle<mortise_cursor> cursor_;
};

// A FileSystem that calls the plugin's table.
class ImportedFileSystem final : public FileSystem {
 public:
  ImportedFileSystem(SharedInstance instance, uint64_t capabilities)
      : instance_(std::move(instance)),
        table_(instance_->table),
        fs_(instance_->fs.get()),
        capabilities_(capabilities) {}

  uint64_t capabilities() const override { return capabilities_; }

  Interface FindInterface(std::string_view id) override {
    Interface found;
    if (table_.find_interface) {
      found.table = table_.find_interface(fs_, ToC(id), &found.self);
    }
    return found;
  }

  [[gnu::flatten]] absl::StatusOr<FileInfo> Stat(const Context& context,
                                                 std::string_view path,
                                                 uint64_t flags) override {
    // GCC would zero the whole struct with `rep stos`, which is slow to start.
    // It zeroes these two parts with plain stores.
    mortise_file_info info;
    std::memset(&info, 0, offsetof(mortise_file_info, attributes));
    info.attributes = {};
    info.struct_size = sizeof info;
    static_assert(sizeof info == offsetof(mortise_file_info, attributes) +
                                     sizeof info.attributes);
    MORTISE_RETURN_IF_ERROR(InvokeInline(context, [&](mortise_call* call) {
      return table_.stat(call, fs_, ToC(path), flags, &info);
    }));
    return Take(info);
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    return CallForReader(context, table_.open_reader, hints, ToC(path));
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    if (!table_.open_cursor || !table_.next_entries) {
      return FileSystem::OpenCursor(context, path, flags);
    }
    mortise_cursor* cursor = nullptr;
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return table_.open_cursor(call, fs_, ToC(path), flags, &cursor);
    }));
    return std::make_unique<ImportedCursor>(instance_, cursor);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    if (!table_.open_writer || !table_.write || !table_.commit) {
      return FileSystem::OpenWriter(context, path, options);
    }
    // A table of revision 1 would not see attributes, and so not refuse them.
    if (options.attributes.present()) {
      MORTISE_RETURN_IF_ERROR(
          Require(capabilities_, MORTISE_FS_SET_ATTRIBUTES));
    }
    const WriteOptionsInC converted(options);
    mortise_writer* writer = nullptr;
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return table_.open_writer(call, fs_, ToC(path), converted.get(), &writer);
    }));
    return std::make_unique<ImportedWriter>(instance_, writer);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    if (!table_.make_directory) return FileSystem::MakeDirectory(context, path);
    return Call(context, table_.make_directory, ToC(path));
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    if (!table_.remove_directory) {
      return FileSystem::RemoveDirectory(context, path);
    }
    return Call(context, table_.remove_directory, ToC(path));
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    if (!table_.remove_file) return FileSystem::RemoveFile(context, path);
    return Call(context, table_.remove_file, ToC(path));
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    if (!table_.remove_files) {
      return FileSystem::RemoveFiles(context, paths, codes);
    }
    if (paths.empty()) return absl::OkStatus();
    std::vector<mortise_string> converted;
    converted.reserve(paths.size());
    for (const std::string_view path : paths) converted.push_back(ToC(path));
    return Call(context, table_.remove_files, converted.data(),
                converted.size(), codes.data());
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    if (!table_.rename) return FileSystem::Rename(context, from, to, flags);
    return Call(context, table_.rename, ToC(from), ToC(to), flags);
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    if (!table_.copy) return FileSystem::Copy(context, from, to, flags);
    return Call(context, table_.copy, ToC(from), ToC(to), flags);
  }

  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override {
    if (!table_.set_attributes)
      return FileSystem::SetAttributes(context, path, attributes, flags);
    return Call(context, table_.set_attributes, ToC(path),
                AttributesInC(attributes).get(), flags);
  }

  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override {
    if (!table_.make_directory_with)
      return FileSystem::MakeDirectoryWith(context, path, attributes);
    return Call(context, table_.make_directory_with, ToC(path),
                AttributesInC(attributes).get());
  }

  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    if (!table_.make_link)
      return FileSystem::MakeLink(context, path, target, attributes, flags);
    return Call(context, table_.make_link, ToC(path), ToC(target),
                AttributesInC(attributes).get(), flags);
  }

  absl::StatusOr<std::string> IssueTicket(const Context& context,
                                          std::string_view path) override {
    if (!table_.issue_ticket) return FileSystem::IssueTicket(context, path);
    return CallForText(context, table_.issue_ticket, ToC(path));
  }

  absl::Status CopyByTicket(const Context& context, std::string_view to,
                            std::string_view ticket, uint64_t flags) override {
    if (!table_.copy_by_ticket)
      return FileSystem::CopyByTicket(context, to, ticket, flags);
    return Call(context, table_.copy_by_ticket, ToC(to), ToC(ticket), flags);
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context& context, std::string_view path,
      std::string_view version_id, const ReadHints& hints) override {
    if (!table_.open_version)
      return FileSystem::OpenVersion(context, path, version_id, hints);
    return CallForReader(context, table_.open_version, hints, ToC(path),
                         ToC(version_id));
  }

  absl::Status MakeBucket(const Context& context,
                          std::string_view path) override {
    if (!table_.make_bucket) return FileSystem::MakeBucket(context, path);
    return Call(context, table_.make_bucket, ToC(path));
  }

  absl::Status RemoveBucket(const Context& context,
                            std::string_view path) override {
    if (!table_.remove_bucket) return FileSystem::RemoveBucket(context, path);
    return Call(context, table_.remove_bucket, ToC(path));
  }

  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view path,
                                      const SignOptions& options) override {
    if (!table_.sign_url) return FileSystem::SignUrl(context, path, options);
    const mortise_sign_options converted{sizeof converted, ToC(options.method),
                                         options.lifetime_s};
    return CallForText(context, table_.sign_url, ToC(path), &converted);
  }

 private:
  template <typename Slot, typename... Arguments>
  absl::Status Call(const Context& context, Slot slot, Arguments... arguments) {
    return Invoke(context, [&](mortise_call* call) {
      return slot(call, fs_, arguments...);
    });
  }

  // For a slot whose last argument is a buffer of text.
  template <typename Slot, typename... Arguments>
  absl::StatusOr<std::string> CallForText(const Context& context, Slot slot,
                                          Arguments... arguments) {
    mortise_buffer text{};
    MORTISE_RETURN_IF_ERROR(Call(context, slot, arguments..., &text));
    return std::string(Buffer(text).view());
  }

  // For a slot whose last arguments are hints, a reader and its info.
  template <typename Slot, typename... Arguments>
  absl::StatusOr<std::unique_ptr<Reader>> CallForReader(
      const Context& context, Slot slot, const ReadHints& hints,
      Arguments... arguments) {
    const mortise_read_hints converted = ToC(hints);
    mortise_reader* reader = nullptr;
    auto info = NewStruct<mortise_file_info>();
    MORTISE_RETURN_IF_ERROR(
        Call(context, slot, arguments..., &converted, &reader, &info));
    return std::make_unique<ImportedReader>(instance_, reader, Take(info));
  }

  SharedInstance instance_;
  const mortise_fs_table& table_;
  mortise_fs* fs_;
  uint64_t capabilities_;
};

}  // namespace

Entry FromC(const mortise_entry* entry) {
  const mortise_entry copy = ReadStruct(entry);
  return {std::string(View(copy.name)),
          {KindOf(copy.kind), copy.size, copy.modified_ns,
           std::string(View(copy.version))}};
}

std::unique_ptr<FileSystem> Import(const mortise_fs_table* table,
                                   Handle<mortise_fs> fs) {
  const uint64_t capabilities = ClaimsOf(table, fs.get());
  return std::make_unique<ImportedFileSystem>(
      std::make_shared<Instance>(Instance{ReadStruct(table), std::move(fs)}),
      capabilities);
}

}  // namespace mortise
