#include "mortise/sdk/filesystem.h"

#include "internal/conversions.h"
#include "unsupported.h"

namespace mortise {

absl::Status Reader::ReadRanges(const Context&, std::span<Range>) {
  return Unsupported("vectored reads");
}

absl::StatusOr<Buffer> Reader::Map(const Context&) {
  return Unsupported("mapping");
}

absl::Status Writer::Sync(const Context&) { return Unsupported("sync"); }

Interface FileSystem::FindInterface(std::string_view) { return {}; }

absl::StatusOr<std::unique_ptr<Cursor>> FileSystem::OpenCursor(const Context&,
                                                               std::string_view,
                                                               uint64_t) {
  return Unsupported("listing");
}

absl::StatusOr<std::unique_ptr<Writer>> FileSystem::OpenWriter(
    const Context&, std::string_view, const WriteOptions&) {
  return Unsupported("writing");
}

absl::Status FileSystem::MakeDirectory(const Context&, std::string_view) {
  return Unsupported("making directories");
}

absl::Status FileSystem::RemoveDirectory(const Context&, std::string_view) {
  return Unsupported("removing directories");
}

absl::Status FileSystem::RemoveFile(const Context&, std::string_view) {
  return Unsupported("removing files");
}

absl::Status FileSystem::RemoveFiles(const Context&,
                                     std::span<const std::string_view>,
                                     std::span<mortise_code> codes) {
  std::fill(codes.begin(), codes.end(), MORTISE_UNIMPLEMENTED);
  return Unsupported("removing many files at once");
}

absl::Status FileSystem::Rename(const Context&, std::string_view,
                                std::string_view, uint64_t) {
  return Unsupported("renaming");
}

absl::Status FileSystem::Copy(const Context&, std::string_view,
                              std::string_view, uint64_t) {
  return Unsupported("copying");
}

uint64_t CopyFrom(std::string_view content, uint64_t offset,
                  std::span<char> data) {
  if (offset >= content.size()) return 0;
  return content.copy(data.data(), data.size(), offset);
}

absl::Status ReadEachRange(const Context& context, Reader& reader,
                           std::span<Range> ranges) {
  for (Range& range : ranges) {
    MORTISE_ASSIGN_OR_RETURN(range.count,
                             reader.ReadAt(context, range.offset, range.data));
  }
  return absl::OkStatus();
}

absl::Status RemoveEachFile(const Context& context, FileSystem& fs,
                            std::span<const std::string_view> paths,
                            std::span<mortise_code> codes) {
  absl::Status first_failure;
  for (size_t i = 0; i < paths.size(); ++i) {
    absl::Status status = fs.RemoveFile(context, paths[i]);
    if (absl::IsNotFound(status)) status = absl::OkStatus();
    codes[i] = CodeOf(status);
    first_failure.Update(status);
  }
  return first_failure;
}

mortise_entry ToC(const Entry& entry) {
  return {sizeof(mortise_entry),
          ToC(entry.name),
          static_cast<int64_t>(entry.info.kind),
          entry.info.size,
          entry.info.modified_ns,
          ToC(entry.info.version)};
}

mortise_write_options ToC(const WriteOptions& options) {
  return {sizeof(mortise_write_options), options.mode,
          ToC(options.version),          options.size_hint,
          options.metadata.data(),       options.metadata.size()};
}

WriteOptions FromC(const mortise_write_options* options) {
  const mortise_write_options copy = ReadStruct(options);
  return {copy.mode,
          View(copy.version),
          copy.size_hint,
          {copy.metadata, copy.metadata_count}};
}

}  // namespace mortise
