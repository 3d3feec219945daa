#include "mortise/sdk/filesystem.h"

#include "internal/conversions.h"

namespace mortise {

Interface FileSystem::FindInterface(std::string_view) { return {}; }

absl::Status FileSystem::RemoveFiles(const Context&,
                                     std::span<const std::string_view>,
                                     std::span<mortise_code> codes) {
  std::fill(codes.begin(), codes.end(), MORTISE_UNIMPLEMENTED);
  return internal::Unsupported("removing many files at once");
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

mortise_read_hints ToC(const ReadHints& hints) {
  return {sizeof(mortise_read_hints),
          hints.access,
          ToC(hints.version),
          hints.size,
          hints.first_offset,
          hints.first_size,
          hints.attributes};
}

ReadHints FromC(const mortise_read_hints* hints) {
  const mortise_read_hints copy = ReadStruct(hints);
  return {copy.access,       View(copy.version), copy.size,
          copy.first_offset, copy.first_size,    copy.attributes};
}

WriteOptionsInC::WriteOptionsInC(const WriteOptions& options)
    : attributes_(options.attributes),
      options_{sizeof options_,
               options.mode,
               ToC(options.version),
               options.size_hint,
               options.metadata.data(),
               options.metadata.size(),
               attributes_.get()->present ? attributes_.get() : nullptr,
               options.is_copy} {}

absl::StatusOr<WriteOptions> GivenFromC(const mortise_write_options* options) {
  const mortise_write_options copy = ReadStruct(options);
  MORTISE_ASSIGN_OR_RETURN(FileAttributes attributes,
                           GivenFromC(copy.attributes));
  return WriteOptions{copy.mode,
                      View(copy.version),
                      copy.size_hint,
                      {copy.metadata, copy.metadata_count},
                      std::move(attributes),
                      copy.is_copy};
}

}  // namespace mortise
