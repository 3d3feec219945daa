#include "entry_reader.h"

#include <cstdlib>

#include "attributes.h"
#include "checksum.h"
#include "inflation.h"
#include "reading.h"
#include "zip/bundle.h"

namespace mortise::bundle {
namespace {

constexpr size_t kLocalHeaderSize = zip::kSizeOf<zip::LocalHeader>;
constexpr uint64_t kAlignment = zip::kBundleAlignment;
// An entry of up to this size, with its header, is read when it is opened.
constexpr uint64_t kSmall = 256 << 10;
constexpr uint64_t kLikelyExtras = 1 << 10;
// Content of up to this size is no bomb, however well it compresses.
constexpr uint64_t kHarmless = 1 << 30;
// The most that deflate can do: 258 bytes from two bits.
constexpr uint64_t kBestRatio = 1032;

uint64_t ExtentOf(const Record& record) { return record.end - record.offset; }

// An entry's bytes as they lie in the archive.
class Payload {
 public:
  // Finds where they start, and checks the local header against the record.
  static absl::StatusOr<Payload> Open(const Context& context,
                                      std::unique_ptr<Reader> file,
                                      const Record& record) {
    const uint64_t extent = ExtentOf(record);
    std::string head(
        extent <= kSmall ? extent : kLocalHeaderSize + record.written_name_size,
        '\0');
    MORTISE_RETURN_IF_ERROR(ReadExactly(context, *file, record.offset, head));
    zip::Fields fields(head);
    const auto header = fields.Take<zip::LocalHeader>();
    // For the sizes, the directory's word is taken.
    const zip::EntryFields entry = header.value_or(zip::LocalHeader()).entry;
    const uint64_t header_size =
        kLocalHeaderSize + entry.name_size + entry.extras_size;
    if (!header || entry.method != record.method ||
        ((entry.flags ^ record.flags) & zip::kEncryptedFlag) ||
        (!(entry.flags & zip::kDescriptorFlag) && entry.crc != record.crc) ||
        !record.IsNamedBy(std::string(fields.Bytes(entry.name_size))) ||
        header_size > extent - record.stored_size) {
      return Corrupt("the entry's header disagrees with the directory");
    }
    Payload payload;
    payload.file_ = std::move(file);
    payload.offset_ = record.offset + header_size;
    if (extent <= kSmall) payload.held_ = std::move(head.erase(0, header_size));
    return payload;
  }

  Reader& file() const { return *file_; }
  uint64_t offset() const { return offset_; }
  bool is_held() const { return !held_.empty(); }

  absl::Status Read(const Context& context, uint64_t offset,
                    std::span<char> data) const {
    if (!is_held()) return ReadExactly(context, *file_, offset_ + offset, data);
    CopyFrom(held_, offset, data);
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<Reader> file_;
  uint64_t offset_ = 0;
  std::string held_;
};

absl::StatusOr<Buffer> MapByCopying(const Context& context, Reader& entry,
                                    uint64_t most_copied) {
  const auto size = static_cast<uint64_t>(entry.info().size);
  if (size > most_copied) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "mapping this entry would copy ",
                 size, " bytes; read it, or raise the option max_copy_mib");
  }
  auto memory = std::make_unique<Handle<void>>(
      std::aligned_alloc(kAlignment, (size / kAlignment + 1) * kAlignment),
      Releaser<void>{std::free});
  char* const bytes = static_cast<char*>(memory->get());
  if (!bytes) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "there is no memory for ", size,
                 " bytes; read the entry in parts");
  }
  MORTISE_RETURN_IF_ERROR(entry.ReadAt(context, 0, {bytes, size}).status());
  return Buffer::Holding({bytes, size}, std::move(memory));
}

// Reads an entry that is not compressed, straight from the archive.
class StoredReader final : public Reader {
 public:
  StoredReader(FileInfo info, const Archive& archive, const Record& record,
               Payload payload, const EntryRules& rules)
      : Reader(std::move(info)),
        size_(record.size),
        payload_(std::move(payload)),
        rules_(rules),
        mapping_(archive.mapping),
        checksum_(record.size, record.crc) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    data = Clip(data, offset, size_);
    MORTISE_RETURN_IF_ERROR(payload_.Read(context, offset, data));
    MORTISE_RETURN_IF_ERROR(
        checksum_.Add(context, offset, {data.data(), data.size()}));
    return data.size();
  }

  // They go to the store together, which may then merge or overlap them.
  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (payload_.is_held()) return ReadEachRange(context, *this, ranges);
    std::vector<Range> moved;
    for (Range& range : ranges) {
      const std::span<char> data = Clip(range.data, range.offset, size_);
      range.count = data.size();
      if (range.count)
        moved.push_back({payload_.offset() + range.offset, data});
    }
    MORTISE_RETURN_IF_ERROR(payload_.file().ReadRanges(context, moved));
    for (const Range& range : moved) {
      if (range.count < range.data.size()) return Corrupt("it ends early");
      MORTISE_RETURN_IF_ERROR(checksum_.Add(context,
                                            range.offset - payload_.offset(),
                                            {range.data.data(), range.count}));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (rules_.map_archive) {
      absl::StatusOr<Buffer> in_place = MapInPlace(context);
      if (!absl::IsUnimplemented(in_place.status()) &&
          !absl::IsResourceExhausted(in_place.status())) {
        return in_place;
      }
    }
    return MapByCopying(context, *this, rules_.most_copied);
  }

 private:
  absl::StatusOr<Buffer> MapInPlace(const Context& context) {
    MORTISE_ASSIGN_OR_RETURN(std::shared_ptr<const Buffer> whole,
                             mapping_->Get(context, payload_.file()));
    if (whole->view().size() < payload_.offset() + size_) {
      return Corrupt("it ends early");
    }
    const std::string_view bytes =
        whole->view().substr(payload_.offset(), size_);
    if (payload_.offset() % kAlignment == 0 &&
        reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment != 0) {
      return Error(MORTISE_UNIMPLEMENTED, "the store's mapping is not aligned");
    }
    if (rules_.verify_maps) {
      MORTISE_RETURN_IF_ERROR(checksum_.Add(context, 0, bytes));
    }
    return Buffer::Holding(bytes,
                           std::make_unique<decltype(whole)>(std::move(whole)));
  }

  const uint64_t size_;
  const Payload payload_;
  const EntryRules rules_;
  const std::shared_ptr<SharedMapping> mapping_;
  Checksum checksum_;
};

// Reads an entry that has to be inflated.
class DeflatedReader final : public Reader {
 public:
  DeflatedReader(FileInfo info, const Record& record, Payload payload,
                 const EntryRules& rules)
      : Reader(std::move(info)),
        payload_(std::move(payload)),
        most_copied_(rules.most_copied),
        inflation_({std::bind_front(&Payload::Read, &payload_),
                    record.stored_size, record.size, record.crc}) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    data = Clip(data, offset, info().size);
    // An entry that claims to be empty is checked too.
    if (data.empty() && (offset > 0 || info().size > 0)) return 0;
    MORTISE_RETURN_IF_ERROR(inflation_.Read(context, offset, data));
    return data.size();
  }

  // In order of offset, they take one pass.
  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    std::vector<Range*> ordered;
    for (Range& range : ranges) ordered.push_back(&range);
    std::sort(ordered.begin(), ordered.end(),
              [](Range* a, Range* b) { return a->offset < b->offset; });
    for (Range* range : ordered) {
      MORTISE_RETURN_IF_ERROR(ReadEachRange(context, *this, {range, 1}));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return MapByCopying(context, *this, most_copied_);
  }

 private:
  const Payload payload_;
  const uint64_t most_copied_;
  Inflation inflation_;
};

absl::Status CheckReadable(const Archive& archive, const Record& record,
                           const EntryRules& rules) {
  if (record.flags & zip::kEncryptedFlag) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "the entry is encrypted; extract it with another tool");
  }
  if (record.method != zip::kStored && record.method != zip::kDeflated) {
    return Error(MORTISE_UNIMPLEMENTED, "the entry is compressed by method ",
                 record.method,
                 "; only stored (0) and deflated (8) entries can be read");
  }
  if (record.method == zip::kStored
          ? record.size != record.stored_size
          : record.size / kBestRatio > record.stored_size) {
    return Corrupt("the entry's ", record.stored_size, " bytes cannot hold ",
                   record.size);
  }
  const uint64_t content = archive.directory.content_size();
  if (record.method == zip::kDeflated && content > kHarmless &&
      content / archive.file.size >= rules.most_expansion) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "the archive inflates from ",
                 archive.file.size, " to ", content,
                 " bytes; if you trust it, raise the option max_expansion");
  }
  return absl::OkStatus();
}

// Gives nothing for a target with a NUL, which no symlink can have. A link is
// small, so its payload is held, and this takes no further request.
absl::StatusOr<std::optional<std::string>> LinkTargetOf(
    const Context& context, const Record& record, const Payload& payload) {
  std::string target(record.size, '\0');
  if (record.method == zip::kStored) {
    MORTISE_RETURN_IF_ERROR(payload.Read(context, 0, target));
    MORTISE_RETURN_IF_ERROR(CompareCrc(zip::Crc32(target), record.crc));
  } else {
    Inflation inflation({std::bind_front(&Payload::Read, &payload),
                         record.stored_size, record.size, record.crc});
    MORTISE_RETURN_IF_ERROR(inflation.Read(context, 0, target));
  }
  if (target.find('\0') != target.npos) return std::nullopt;
  return target;
}

}  // namespace

ReadHints HintsForArchive(const Record& record, const ReadHints& hints) {
  const uint64_t extent = ExtentOf(record);
  uint64_t first = extent;
  if (extent > kSmall) {
    const uint64_t wanted = hints.first_offset == 0 ? hints.first_size : 0;
    first = std::min(extent, kLocalHeaderSize + record.written_name_size +
                                 kLikelyExtras + std::min(wanted, extent));
  }
  int64_t access = hints.access;
  if (first == extent) {
    access = MORTISE_ACCESS_RANDOM;  // Reading ahead would fetch other entries.
  } else if (record.method == zip::kDeflated) {
    access = MORTISE_ACCESS_SEQUENTIAL;
  }
  return {.access = access, .first_offset = record.offset, .first_size = first};
}

absl::StatusOr<std::unique_ptr<Reader>> OpenEntry(const Context& context,
                                                  std::unique_ptr<Reader> file,
                                                  const Archive& archive,
                                                  const Record& record,
                                                  const EntryRules& rules,
                                                  uint64_t wanted) {
  // The header comes first, so that damage is not taken for a foreign method.
  MORTISE_ASSIGN_OR_RETURN(Payload payload,
                           Payload::Open(context, std::move(file), record));
  MORTISE_RETURN_IF_ERROR(CheckReadable(archive, record, rules));
  FileInfo info = archive.Describe(record);
  if (wanted) {
    FileAttributes attributes = AttributesOf(archive.directory, record, wanted);
    if ((wanted & MORTISE_FILE_LINK_TARGET) && IsLink(record)) {
      MORTISE_ASSIGN_OR_RETURN(attributes.link_target,
                               LinkTargetOf(context, record, payload));
    }
    info.attributes = std::make_shared<FileAttributes>(std::move(attributes));
  }
  if (record.method == zip::kStored) {
    return std::make_unique<StoredReader>(std::move(info), archive, record,
                                          std::move(payload), rules);
  }
  return std::make_unique<DeflatedReader>(std::move(info), record,
                                          std::move(payload), rules);
}

}  // namespace mortise::bundle
