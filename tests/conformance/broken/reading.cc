// Defects in stat, reading and listing.

#include <algorithm>
#include <set>
#include <span>

#include "patching.h"

namespace mortise::broken {
namespace {

// Lets `Change` alter what each successful stat gives.
template <void (*Change)(mortise_file_info&)>
void AlterInfo() {
  offered.fs.stat = [](auto call, auto fs, auto path, auto flags, auto info) {
    const mortise_code code = real.fs.stat(call, fs, path, flags, info);
    if (!code) Change(*info);
    return code;
  };
}

void OverstateSize(mortise_file_info& info) { ++info.size; }

void FreezeVersion(mortise_file_info& info) {
  mortise_release_buffer(&info.version);
  info.version = {"1", 1, nullptr, nullptr};
}

void AddDot(const mortise_entry_sink& sink, mortise_entry entry) {
  sink.add(sink.self, &entry);
  entry.name = ToC(".");
  sink.add(sink.self, &entry);
}

void ForgetStructSize(const mortise_entry_sink& sink, mortise_entry entry) {
  entry.struct_size = 0;
  sink.add(sink.self, &entry);
}

void AddTwice(const mortise_entry_sink& sink, mortise_entry entry) {
  sink.add(sink.self, &entry);
  sink.add(sink.self, &entry);
}

void StopAtThousand(const mortise_entry_sink& sink, mortise_entry entry) {
  static int count = 0;
  if (++count <= 1000) sink.add(sink.self, &entry);
}

void HideDotFiles(const mortise_entry_sink& sink, mortise_entry entry) {
  if (!View(entry.name).starts_with('.')) sink.add(sink.self, &entry);
}

void RememberSizes(const mortise_entry_sink& sink, mortise_entry entry) {
  static std::map<std::string, int64_t> sizes;
  entry.size = sizes.emplace(View(entry.name), entry.size).first->second;
  sink.add(sink.self, &entry);
}

void ReopenForEachRead() {
  offered.fs.open_reader = [](auto call, auto fs, auto path, auto hints,
                              auto reader, auto info) {
    const mortise_code code =
        real.fs.open_reader(call, fs, path, hints, reader, info);
    if (!code) origins.Set(*reader, {fs, Cat(View(path))});
    return code;
  };
  offered.fs.read_at = [](auto call, auto reader, auto... rest) {
    const Origin origin = origins.Get(reader);
    const auto hints = NewStruct<mortise_read_hints>();
    auto info = NewStruct<mortise_file_info>();
    mortise_reader* fresh = nullptr;
    mortise_code code = real.fs.open_reader(call, origin.fs, ToC(origin.path),
                                            &hints, &fresh, &info);
    if (code) return code;
    mortise_release_buffer(&info.version);
    code = real.fs.read_at(call, fresh, rest...);
    real.fs.release_reader(fresh);
    return code;
  };
}

void RememberAbsence() {
  offered.fs.stat = [](mortise_call* call, mortise_fs* fs, mortise_string path,
                       auto... rest) -> mortise_code {
    static std::set<std::pair<mortise_fs*, std::string>> absent;
    if (absent.contains({fs, Cat(View(path))})) {
      return mortise_fail(call, MORTISE_NOT_FOUND, 0, "known to be missing");
    }
    const mortise_code code = real.fs.stat(call, fs, path, rest...);
    if (code == MORTISE_NOT_FOUND) absent.emplace(fs, View(path));
    return code;
  };
}

}  // namespace

std::vector<Variant> ReadingVariants() {
  return {
      {"size_off_by_one", "memory", "stat/file", Rule::kStat,
       AlterInfo<OverstateSize>},
      {"version_never_changes", "memory", "versions/change", Rule::kVersions,
       AlterInfo<FreezeVersion>},
      {"lists_dot", "posix", "list/full-directory", Rule::kEntryForm,
       AlterEntries<AddDot>},
      {"lists_twice", "memory", "list/full-directory", Rule::kListing,
       AlterEntries<AddTwice>},
      {"lists_first_page", "memory", "list/many-pages", Rule::kListing,
       AlterEntries<StopAtThousand>},
      {"stale_listing", "memory", "list/fresh", Rule::kListing,
       AlterEntries<RememberSizes>},
      {"hides_dot_files", "memory", "names/dots", Rule::kLiteralNames,
       AlterEntries<HideDotFiles>},
      {"reader_not_pinned", "posix", "pinned/replaced", Rule::kPinnedReads,
       ReopenForEachRead},
      {"remembers_absence", "posix", "shared/instance", Rule::kShared,
       RememberAbsence},
      {"claims_shared", "memory", "shared/process", Rule::kShared,
       [] {
         offered.fs.capabilities = [](auto fs) {
           return real.fs.capabilities(fs) | MORTISE_FS_SHARED;
         };
       }},
      {"recursion_ignored", "memory", "content/recursive", Rule::kListing,
       [] {
         offered.fs.capabilities = [](auto fs) {
           return real.fs.capabilities(fs) | MORTISE_FS_LIST_RECURSIVE;
         };
         offered.fs.open_cursor = [](auto call, auto fs, auto path, uint64_t,
                                     auto cursor) {
           return real.fs.open_cursor(call, fs, path, 0, cursor);
         };
       }},
      {"prefix_lists_whole_directory", "memory", "content/prefix",
       Rule::kListing,
       [] {
         offered.fs.open_cursor = [](auto call, auto fs, mortise_string path,
                                     uint64_t flags, auto cursor) {
           if (flags & MORTISE_LIST_PREFIX)
             path.size = View(path).rfind('/') + 1;
           return real.fs.open_cursor(call, fs, path, flags, cursor);
         };
       }},
      {"prefix_needs_directory", "memory", "list/prefix", Rule::kListing,
       [] {
         offered.fs.open_cursor = [](auto call, auto fs, mortise_string path,
                                     uint64_t flags,
                                     auto cursor) -> mortise_code {
           if ((flags & MORTISE_LIST_PREFIX) &&
               !Exists(call, fs, {path.data, View(path).rfind('/')})) {
             return mortise_fail(call, MORTISE_NOT_FOUND, 0, "no directory");
           }
           return real.fs.open_cursor(call, fs, path, flags, cursor);
         };
       }},
      {"prefix_flag_ignored", "posix", "unclaimed/list-prefix",
       Rule::kUnclaimedRefused,
       [] {
         offered.fs.open_cursor = [](auto call, auto fs, auto path,
                                     uint64_t flags, auto cursor) {
           return real.fs.open_cursor(
               call, fs, path, flags & ~uint64_t{MORTISE_LIST_PREFIX}, cursor);
         };
       }},
      {"unknown_flag_ignored", "memory", "unknown/stat-flag",
       Rule::kUnclaimedRefused,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, uint64_t flags,
                              auto info) {
           return real.fs.stat(call, fs, path, flags & 1, info);
         };
       }},
      {"no_reason", "memory", "read/full-directory", Rule::kPathCodes,
       [] {
         offered.fs.open_reader = [](mortise_call* call, auto... rest) {
           const mortise_code code = real.fs.open_reader(call, rest...);
           call->set_reason(call, MORTISE_REASON_NONE);
           return code;
         };
       }},
      {"short_reads", "memory", "content/offsets", Rule::kReadBytes,
       [] {
         offered.fs.read_at = [](auto call, auto reader, auto offset, auto data,
                                 uint64_t size, auto count) {
           return real.fs.read_at(call, reader, offset, data,
                                  std::min<uint64_t>(size, 65536), count);
         };
       }},
      {"error_at_end", "memory", "content/end-of-file", Rule::kReadBytes,
       [] {
         offered.fs.read_at = [](auto call, auto reader, auto offset, auto data,
                                 auto size, auto count) -> mortise_code {
           real.fs.read_at(call, reader, offset, data, size, count);
           if (*count > 0) return MORTISE_OK;
           return mortise_fail(call, MORTISE_OUT_OF_RANGE, 0, "end of file");
         };
       }},
      {"offset_of_32_bits", "memory", "content/huge-offsets", Rule::kReadBytes,
       [] {
         offered.fs.read_at = [](auto call, auto reader, uint64_t offset,
                                 auto... rest) {
           return real.fs.read_at(call, reader, offset & UINT32_MAX, rest...);
         };
       }},
      {"range_offset_of_32_bits", "memory", "content/huge-ranges",
       Rule::kReadRanges,
       [] {
         offered.fs.read_ranges = [](auto call, auto reader, auto ranges,
                                     uint64_t count) {
           if (count > 0) ranges[0].offset &= UINT32_MAX;
           return real.fs.read_ranges(call, reader, ranges, count);
         };
       }},
      {"terminates_buffer", "memory", "content/offsets", Rule::kReadCount,
       [] {
         offered.fs.read_at = [](auto call, auto reader, auto offset, auto data,
                                 auto size, auto count) {
           static_cast<char*>(data)[size] = '\0';
           return real.fs.read_at(call, reader, offset, data, size, count);
         };
       }},
      {"ranges_never_short", "memory", "content/ranges", Rule::kReadRanges,
       [] {
         offered.fs.read_ranges = [](auto call, auto reader, auto ranges,
                                     uint64_t count) {
           const auto code = real.fs.read_ranges(call, reader, ranges, count);
           if (count > 0) ranges[0].count = ranges[0].size;
           return code;
         };
       }},
      {"ignores_stride", "memory", "content/ranges", Rule::kStructSize,
       [] {
         offered.fs.read_ranges = [](auto call, auto reader, auto ranges,
                                     uint64_t count) {
           mortise_code code = MORTISE_OK;
           for (mortise_range& range : std::span(ranges, count)) {
             code |= real.fs.read_at(call, reader, range.offset, range.data,
                                     range.size, &range.count);
           }
           return code;
         };
       }},
      {"entry_size_unset", "memory", "list/full-directory", Rule::kStructSize,
       AlterEntries<ForgetStructSize>},
      {"maps_whole_pages_only", "memory", "content/map", Rule::kMap,
       [] {
         offered.fs.map = [](auto call, auto reader, auto content) {
           const mortise_code code = real.fs.map(call, reader, content);
           content->size -= content->size % 4096;
           return code;
         };
       }},
  };
}

}  // namespace mortise::broken
