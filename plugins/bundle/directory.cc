#include "directory.h"

#include <cassert>
#include <chrono>
#include <cstring>

#include "entry_name.h"
#include "name_order.h"
#include "reading.h"
#include "zip/extras.h"

namespace mortise::bundle {
namespace {

constexpr size_t kCentralHeaderSize = zip::kSizeOf<zip::CentralHeader>;

bool IsWindows(uint8_t system) {
  return system == zip::kFat || system == zip::kNtfs ||
         system == zip::kInfoZipNtfs || system == zip::kVfat;
}

// A DOS time has no zone. Taking it as UTC gives the same answer everywhere.
uint32_t FromDosTime(unsigned date, unsigned time) {
  namespace chrono = std::chrono;
  const chrono::year_month_day day(
      chrono::year(static_cast<int>(1980 + (date >> 9))),
      chrono::month(date >> 5 & 15), chrono::day(date & 31));
  if (!day.ok()) return 0;
  const int64_t seconds =
      chrono::sys_days(day).time_since_epoch() / chrono::seconds(1) +
      (time >> 11) * 3600 + (time >> 5 & 63) * 60 + (time & 31) * 2;
  return seconds <= UINT32_MAX ? seconds : 0;
}

// The name of the answer is as it was written. Sets `unicode_path` to the body
// of that extra field, if there is one.
std::optional<Record> ParseRecord(zip::Fields& fields,
                                  std::string_view& unicode_path) {
  const auto header = fields.Take<zip::CentralHeader>();
  if (!header) return std::nullopt;
  const zip::EntryFields& entry = header->entry;
  Record record{};
  record.from_windows = IsWindows(header->system);
  record.flags = entry.flags;
  record.method = entry.method;
  record.modified_s = FromDosTime(entry.dos_date, entry.dos_time);
  record.crc = entry.crc;
  record.stored_size = entry.stored_size;
  record.size = entry.size;
  record.offset = header->offset;
  record.written_name_size = entry.name_size;
  record.name = fields.Bytes(entry.name_size);
  record.written_name = record.name.data();
  bool whole = true;
  zip::ForEachExtra(
      fields.Bytes(entry.extras_size), [&](uint16_t id, std::string_view body) {
        if (id == zip::kUnicodePathExtra) {
          unicode_path = body;
        } else if (id == zip::kZip64Extra) {
          whole &= zip::ApplyZip64(body, record.size, record.stored_size,
                                   record.offset);
        } else if (id == zip::kUnixTimeExtra) {
          const std::optional<uint32_t> seconds = zip::ParseUnixTime(body);
          record.modified_s = seconds.value_or(record.modified_s);
          // The top bit is set both before 1970 and from 2038 on. A DOS date
          // cannot be that early, and tools then write its first year, 1980.
          record.before_1970 =
              seconds > uint32_t{INT32_MAX} && entry.dos_date >> 9 == 0;
        }
      });
  fields.Bytes(header->comment_size);
  if (!whole || fields.overran() || record.size > INT64_MAX ||
      record.offset > INT64_MAX) {
    return std::nullopt;
  }
  return record;
}

// An archive that is cut off just after an entry that is itself an archive ends
// in good records: those of the entry, with all else as their prefix.
absl::Status CheckPrefix(const Context& context, Reader& file) {
  std::string start(zip::LocalHeader::kSignature.size(), '\0');
  MORTISE_RETURN_IF_ERROR(ReadExactly(context, file, 0, start));
  if (start != zip::LocalHeader::kSignature) return absl::OkStatus();
  return Corrupt("it is truncated, or its end is that of another archive");
}

}  // namespace

std::string_view Tidy(std::span<char> name, bool from_windows) {
  if (from_windows) std::replace(name.begin(), name.end(), '\\', '/');
  size_t kept = 0;
  for (std::string_view rest(name.data(), name.size()); !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    const size_t taken = std::min(part.size() + 1, rest.size());
    if (!part.empty() && part != "." && part != "..") {
      std::memmove(&name[kept], part.data(), taken);
      kept += taken;
    }
    rest.remove_prefix(taken);
  }
  return {name.data(), kept};
}

bool Record::IsNamedBy(std::string local_name) const {
  if (name.data() == written_name)
    return Tidy(local_name, from_windows) == name;
  std::string written(written_name, written_name_size);
  return Tidy(local_name, from_windows) == Tidy(written, from_windows);
}

zip::CentralHeader Record::header() const {
  const auto found =
      zip::Fields({written_name - kCentralHeaderSize, kCentralHeaderSize})
          .Take<zip::CentralHeader>();
  assert(found);  // It was parsed when the record was made.
  return found.value_or(zip::CentralHeader());
}

std::string_view Record::extras() const {
  return {written_name + written_name_size, header().entry.extras_size};
}

absl::StatusOr<Directory> Directory::Read(const Context& context, Reader& file,
                                          uint64_t most_bytes) {
  if (file.info().size < 0) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "an archive is read from its end, and the size of this one is "
                 "unknown; copy it to a file first");
  }
  const auto file_size = static_cast<uint64_t>(file.info().size);
  std::string tail(std::min(file_size, kTailSize), '\0');
  const uint64_t tail_offset = file_size - tail.size();
  MORTISE_RETURN_IF_ERROR(ReadExactly(context, file, tail_offset, tail));
  MORTISE_ASSIGN_OR_RETURN(const EndRecord end,
                           ParseEndRecord(tail, tail_offset));
  if (end.prefix_size) MORTISE_RETURN_IF_ERROR(CheckPrefix(context, file));
  if (end.directory_size > most_bytes) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "the archive's directory has ",
                 end.directory_size,
                 " bytes; to open it, raise the option max_directory_mib");
  }

  Directory directory;
  directory.is_bundle_ = end.is_bundle;
  directory.size_ = end.directory_size;
  directory.bytes_.reset(new char[directory.size_]);
  const std::span<char> bytes(directory.bytes_.get(), directory.size_);
  const std::span<char> before_tail =
      Clip(bytes, end.directory_offset, tail_offset);
  MORTISE_RETURN_IF_ERROR(
      ReadExactly(context, file, end.directory_offset, before_tail));
  CopyFrom(tail, end.directory_offset + before_tail.size() - tail_offset,
           bytes.subspan(before_tail.size()));
  if (end.directory_crc &&
      *end.directory_crc != zip::Crc32({bytes.data(), bytes.size()})) {
    return Corrupt("its directory fails its CRC-32");
  }

  directory.records_.reserve(
      std::min(end.entries, end.directory_size / kCentralHeaderSize));
  MORTISE_RETURN_IF_ERROR(directory.Parse(context, end));
  const uint64_t found = directory.records_.size();
  // Without ZIP64, tools let a count that is too large wrap round or stick.
  if (found != end.entries &&
      (end.zip64 || found <= UINT16_MAX ||
       (end.entries != UINT16_MAX && end.entries != (found & UINT16_MAX)))) {
    return Corrupt("its directory has ", found, " entries and should have ",
                   end.entries);
  }
  MORTISE_RETURN_IF_ERROR(directory.SetEnds(end.directory_offset));
  MORTISE_RETURN_IF_ERROR(context.Check());
  directory.Index();
  return directory;
}

absl::Status Directory::Parse(const Context& context, const EndRecord& end) {
  for (zip::Fields fields({bytes_.get(), size_}); fields.left() > 0;) {
    if (records_.size() % 4096 == 0) MORTISE_RETURN_IF_ERROR(context.Check());
    std::string_view unicode_path;
    std::optional<Record> record = ParseRecord(fields, unicode_path);
    if (!record) {
      return Corrupt("entry ", records_.size() + 1,
                     " of its directory is malformed");
    }
    record->offset += end.prefix_size;
    // A bundle has the bytes of each file's name, whatever they are. A tool on
    // Windows may have added entries to it since.
    const bool is_literal = (record->flags & zip::kUtf8Flag) ||
                            (end.is_bundle && !record->from_windows);
    auto decoded = DecodeName(record->name, unicode_path, is_literal);
    const std::span<char> name =
        decoded ? Keep(*std::move(decoded))
                : std::span(&bytes_[record->written_name - bytes_.get()],
                            record->written_name_size);
    record->name = Tidy(name, record->from_windows);
    record->tidied_bytes =
        std::min<size_t>(name.size() - record->name.size(), UINT8_MAX);
    content_size_ = std::min<uint64_t>(content_size_ + record->size, INT64_MAX);
    records_.push_back(*record);
  }
  return absl::OkStatus();
}

std::span<char> Directory::Keep(std::string decoded) {
  decoded_size_ += sizeof decoded + decoded.capacity();
  return decoded_.emplace_front(std::move(decoded));
}

// Entries that share bytes are how a small archive holds petabytes.
absl::Status Directory::SetEnds(uint64_t directory_offset) {
  const auto by_offset = [](const Record& a, const Record& b) {
    return a.offset < b.offset;
  };
  if (!std::is_sorted(records_.begin(), records_.end(), by_offset)) {
    std::sort(records_.begin(), records_.end(), by_offset);
  }
  uint64_t end = directory_offset;
  for (auto record = records_.rbegin(); record != records_.rend(); ++record) {
    const uint64_t room = end - std::min(end, record->offset);
    if (room < zip::kSizeOf<zip::LocalHeader> ||
        room - zip::kSizeOf<zip::LocalHeader> < record->stored_size) {
      return Corrupt("the entry ", Quote(record->name),
                     " overlaps what follows it");
    }
    record->end = std::exchange(end, record->offset);
  }
  return absl::OkStatus();
}

void Directory::Index() {
  SortByName(records_);
  std::vector<bool> dropped(records_.size());
  for (size_t i = 0; i < records_.size(); ++i) {
    const std::string_view name = records_[i].name;
    const std::string_view next =
        i + 1 < records_.size() ? records_[i + 1].name : "";
    const bool is_file = !name.empty() && !name.ends_with('/');
    dropped[i] = name.empty() || name == next ||
                 (is_file && next.starts_with(name) &&
                  !Starting(Cat(name, "/")).empty());
    hidden_ += dropped[i] && is_file;
  }
  size_t kept = 0;
  for (size_t i = 0; i < records_.size(); ++i) {
    if (!dropped[i]) records_[kept++] = records_[i];
  }
  records_.resize(kept);
}

std::span<const Record> Directory::Starting(std::string_view prefix) const {
  const auto first =
      std::partition_point(records_.begin(), records_.end(),
                           [&](const Record& r) { return r.name < prefix; });
  return {first,
          std::partition_point(first, records_.end(), [&](const Record& r) {
            return r.name.starts_with(prefix);
          })};
}

const Record* Directory::Named(std::string_view name) const {
  const std::span<const Record> found = Starting(name);
  return !found.empty() && found[0].name == name ? found.data() : nullptr;
}

absl::StatusOr<Directory::Node> Directory::Find(std::string_view path) const {
  if (Cat("/", path, "/").find("/../") != std::string::npos) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a path inside an archive may not have '..' in it");
  }
  std::string name(path);
  name.resize(Tidy(name, false).size());
  if (!name.empty() && !name.ends_with('/')) {
    if (const Record* file = Named(name)) return Node{file, ""};
    name += '/';
  }
  if (name.empty() || !Starting(name).empty()) return Node{nullptr, name};
  for (size_t slash = name.find('/'); slash != std::string::npos;
       slash = name.find('/', slash + 1)) {
    if (Named(std::string_view(name).substr(0, slash))) {
      return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
    }
  }
  return Error(MORTISE_NOT_FOUND, "the archive has no such entry");
}

}  // namespace mortise::bundle
