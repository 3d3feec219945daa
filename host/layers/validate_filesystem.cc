// The validating table for filesystems. Each function checks the caller's side
// of one slot, calls the plugin, and checks its answer.

#include "absl/strings/str_split.h"
#include "internal/conversions.h"
#include "layers/validate_call.h"
#include "mortise/sdk/buffer.h"
#include "operations/file_calls.h"

namespace mortise::host {
namespace validate {
namespace {

using Table = mortise_fs_table;
constexpr uint64_t kUnsetCount = ~uint64_t{0};
constexpr mortise_code kUnsetCode = -1;

uint64_t Capabilities(mortise_fs* fs) {
  const Visit visit(nullptr, "capabilities", fs, Threads::kAny);
  return visit.refused() ? 0 : visit.target().capabilities;
}

mortise_code CheckBuffer(const Visit& visit, const mortise_buffer& buffer) {
  if (buffer.data || buffer.size == 0) return MORTISE_OK;
  return visit.Breach(Rule::kOutputSet,
                      "gave a buffer with a size and no data");
}

// The overloads of these three do nothing for an argument that is an input. For
// an output they set it up before a call, check it after a success, and give it
// back if a check has failed.
template <typename Input>
void ClearOutput(Input) {}
template <typename Input>
mortise_code CheckOutput(const Visit&, Input) {
  return MORTISE_OK;
}
template <typename Input>
void ReleaseOutput(Input) {}

void ClearOutput(mortise_buffer* buffer) { *buffer = {}; }
mortise_code CheckOutput(const Visit& visit, mortise_buffer* buffer) {
  return CheckBuffer(visit, *buffer);
}
void ReleaseOutput(mortise_buffer* buffer) { mortise_release_buffer(buffer); }

constexpr auto ReleaseReader =
    ReleaseThrough<&Target::fs, &Table::release_reader, mortise_reader>;

void ClearOutput(mortise_reader** reader) { *reader = nullptr; }
mortise_code CheckOutput(const Visit& visit, mortise_reader** reader) {
  return visit.Adopt(*reader, reader);
}
void ReleaseOutput(mortise_reader** reader) {
  if (*reader) ReleaseReader(*reader);
}

mortise_code CheckOutput(const Visit& visit, mortise_file_info* out) {
  const mortise_file_info info = ReadStruct(out);
  if (const mortise_code code = CheckBuffer(visit, info.version)) return code;
  if (const mortise_code code = CheckBuffer(visit, info.attributes))
    return code;
  if (info.kind == 0)
    return visit.Breach(Rule::kOutputSet, "gave OK and no kind");
  if (info.size < MORTISE_UNKNOWN_SIZE)
    return visit.Breach(Rule::kStat, Cat("gave a size of ", info.size));
  return MORTISE_OK;
}
void ReleaseOutput(mortise_file_info* out) {
  mortise_file_info info = ReadStruct(out);
  mortise_release_buffer(&info.version);
  mortise_release_buffer(&info.attributes);
}

// The size of the info for a call that wants these attributes. Every other call
// that wants none gets the shorter struct, as from a host of revision 1.
uint64_t SizeOfInfo(uint64_t wanted) {
  thread_local uint64_t calls = 0;
  return !wanted && ++calls % 2 == 0 ? offsetof(mortise_file_info, attributes)
                                     : sizeof(mortise_file_info);
}

// Gives the caller the info, or releases it and reports what is wrong with it.
// `wanted` has the bits of the attributes that the caller has asked for.
mortise_code Deliver(const Visit& visit, Guarded<mortise_file_info>& info,
                     uint64_t wanted, mortise_file_info* out) {
  mortise_code code = info.Check(visit);
  if (!code) code = CheckOutput(visit, &info.value);
  if (!code && !wanted && info.value.attributes.data) {
    code = visit.Breach(Rule::kAttributesRead,
                        "gave attributes that were not asked for");
  }
  if (code) {
    ReleaseOutput(&info.value);
  } else {
    info.CopyTo(out);
  }
  return code;
}

mortise_code Stat(mortise_call* call, mortise_fs* fs, mortise_string path,
                  uint64_t flags, mortise_file_info* out) {
  const Visit visit(call, StatCall::kOperation.name, fs, Threads::kAny);
  const uint64_t wanted = flags & MORTISE_FILE_ALL_ATTRIBUTES;
  Guarded<mortise_file_info> info(SizeOfInfo(wanted));
  const mortise_code code = visit.Call(&Table::stat, path, flags, &info.value);
  return code ? code : Deliver(visit, info, wanted, out);
}

mortise_code OpenReader(mortise_call* call, mortise_fs* fs, mortise_string path,
                        const mortise_read_hints* hints, mortise_reader** out,
                        mortise_file_info* info_out) {
  const Visit visit(call, OpenReaderCall::kOperation.name, fs, Threads::kAny);
  const mortise_read_hints given = ReadStruct(hints);
  Guarded<mortise_file_info> info(SizeOfInfo(given.attributes));
  mortise_reader* reader = nullptr;
  mortise_code code =
      visit.Call(&Table::open_reader, path, &given, &reader, &info.value);
  if (code) return code;
  code = visit.Adopt(reader, out);
  if (code) {
    ReleaseOutput(&info.value);
    return code;
  }
  code = Deliver(visit, info, given.attributes, info_out);
  if (code) ReleaseReader(*out);
  return code;
}

mortise_code Deliver(const Visit& visit, const GuardedBytes& bytes,
                     uint64_t count, uint64_t size) {
  if (count == kUnsetCount) {
    return visit.Breach(Rule::kOutputSet, "gave OK and no count");
  }
  if (count > size) {
    return visit.Breach(Rule::kReadCount, Cat("gave a count of ", count,
                                              " for a size of ", size));
  }
  if (!bytes.Deliver(count)) {
    return visit.Breach(Rule::kReadCount, "wrote beyond the end of the buffer");
  }
  return MORTISE_OK;
}

mortise_code ReadAt(mortise_call* call, mortise_reader* reader, uint64_t offset,
                    void* data, uint64_t size, uint64_t* count) {
  const Visit visit(call, kReadAt.name, reader, Threads::kAny);
  GuardedBytes bytes(data, size);
  *count = kUnsetCount;
  const mortise_code code =
      visit.Call(&Table::read_at, offset, bytes.data(), size, count);
  return code ? code : Deliver(visit, bytes, *count, size);
}

mortise_code ReadRanges(mortise_call* call, mortise_reader* reader,
                        mortise_range* ranges, uint64_t range_count) {
  const Visit visit(call, kReadRanges.name, reader, Threads::kAny);
  // The callee gets structs of twice the usual size, as a later host might
  // send. A callee that ignores the stride takes every second half for an empty
  // range, and so never reaches the last one.
  struct Wider {
    mortise_range range;
    mortise_range later_fields;
  };
  std::vector<Wider> wider(range_count + 1);
  std::vector<GuardedBytes> bytes;
  for (uint64_t i = 0; i < range_count; ++i) {
    const mortise_range given = ReadStruct(ranges, i);
    wider[i].range = {sizeof(Wider), given.offset, given.size,
                      bytes.emplace_back(given.data, given.size).data(),
                      kUnsetCount};
  }
  mortise_code code =
      visit.Call(&Table::read_ranges, &wider[0].range, range_count);
  if (!code && range_count > 1 && wider[0].range.count != kUnsetCount &&
      wider[range_count - 1].range.count == kUnsetCount) {
    return visit.Breach(Rule::kStructSize,
                        "did not reach the last range; step by struct_size");
  }
  for (uint64_t i = 0; !code && i < range_count; ++i) {
    mortise_range& range = ElementAt(ranges, i);
    range.count = wider[i].range.count;
    code = Deliver(visit, bytes[i], range.count, range.size);
  }
  return code;
}

mortise_code Map(mortise_call* call, mortise_reader* reader,
                 mortise_buffer* content) {
  const Visit visit(call, kMap.name, reader, Threads::kAny);
  *content = {};
  const mortise_code code = visit.Call(&Table::map, content);
  return code ? code : CheckBuffer(visit, *content);
}

mortise_code OpenCursor(mortise_call* call, mortise_fs* fs, mortise_string path,
                        uint64_t flags, mortise_cursor** out) {
  const Visit visit(call, OpenCursorCall::kOperation.name, fs, Threads::kAny);
  mortise_cursor* cursor = nullptr;
  mortise_code code = visit.Call(&Table::open_cursor, path, flags, &cursor);
  if (!code) code = visit.Adopt(cursor, out);
  if (code) return code;
  Of(*out)->flags = flags;
  if ((flags & MORTISE_LIST_PREFIX) &&
      (visit.target().capabilities & MORTISE_FS_LIST_PREFIX)) {
    Of(*out)->name_start = View(path).substr(View(path).rfind('/') + 1);
  }
  return MORTISE_OK;
}

// Says what is wrong with an entry, if anything is.
const char* FaultOf(const mortise_entry& entry, uint64_t flags,
                    uint64_t capabilities) {
  if (entry.kind == 0) return "has no kind";
  const absl::string_view name(entry.name.data, entry.name.size);
  if (!(flags & MORTISE_LIST_RECURSIVE) && name.find('/') != name.npos) {
    return "has a '/' in its name";
  }
  if (capabilities & MORTISE_FS_REAL_DIRECTORIES) {
    for (const absl::string_view part : absl::StrSplit(name, '/')) {
      if (part.empty() || part == "." || part == "..") return "is no name";
    }
  }
  return nullptr;
}

// A sink that checks each entry of a listing before the caller's sink gets it.
// It remembers the first breach, and passes nothing on after that.
struct EntryChecker {
  const Visit& visit;
  const mortise_entry_sink* sink;
  std::optional<std::pair<Rule, std::string>> breach{};

  static void Add(void* self, const mortise_entry* entry) {
    auto& checker = *static_cast<EntryChecker*>(self);
    if (checker.breach) return;
    if (entry->struct_size < sizeof *entry) {
      checker.breach = {Rule::kStructSize,
                        Cat("gave an entry of size ", entry->struct_size)};
    } else if (const char* fault =
                   FaultOf(*entry, checker.visit.tracked().flags,
                           checker.visit.target().capabilities)) {
      checker.breach = {Rule::kEntryForm, Cat("gave ", Quote(View(entry->name)),
                                              ", which ", fault)};
    } else if (const std::string& start = checker.visit.tracked().name_start;
               !View(entry->name).starts_with(start)) {
      checker.breach = {Rule::kListing,
                        Cat("gave ", Quote(View(entry->name)),
                            ", which does not begin with ", Quote(start))};
    } else {
      checker.sink->add(checker.sink->self, entry);
    }
  }
};

mortise_code NextEntries(mortise_call* call, mortise_cursor* cursor,
                         const mortise_entry_sink* sink) {
  const Visit visit(call, kNextEntries.name, cursor, Threads::kOneAtATime);
  EntryChecker checker{visit, sink};
  const mortise_entry_sink checked{sizeof checked, &checker, EntryChecker::Add};
  const mortise_code code = visit.Call(&Table::next_entries, &checked);
  if (!checker.breach) return code;
  return visit.Breach(checker.breach->first, checker.breach->second);
}

mortise_code OpenWriter(mortise_call* call, mortise_fs* fs, mortise_string path,
                        const mortise_write_options* options,
                        mortise_writer** out) {
  const Visit visit(call, OpenWriterCall::kOperation.name, fs, Threads::kAny);
  const mortise_write_options given = ReadStruct(options);
  mortise_writer* writer = nullptr;
  const mortise_code code =
      visit.Call(&Table::open_writer, path, &given, &writer);
  return code ? code : visit.Adopt(writer, out);
}

// Calls a slot of a writer. `last` says that only a release may follow.
template <typename Slot, typename... Arguments>
mortise_code OnWriter(const Visit& visit, bool last, Slot slot,
                      Arguments... arguments) {
  if (visit.refused()) return MORTISE_INTERNAL;
  if (visit.tracked().finished) {
    return visit.Breach(Rule::kWriterFinished,
                        "was called after a commit or a failure");
  }
  const mortise_code code = visit.Call(slot, arguments...);
  visit.tracked().finished = last || code != MORTISE_OK;
  return code;
}

mortise_code Write(mortise_call* call, mortise_writer* writer, const void* data,
                   uint64_t size) {
  return OnWriter({call, kWrite.name, writer, Threads::kOneAtATime}, false,
                  &Table::write, data, size);
}

mortise_code Sync(mortise_call* call, mortise_writer* writer) {
  return OnWriter({call, kSync.name, writer, Threads::kOneAtATime}, false,
                  &Table::sync);
}

mortise_code Commit(mortise_call* call, mortise_writer* writer,
                    mortise_buffer* out) {
  const Visit visit(call, kCommit.name, writer, Threads::kOneAtATime);
  mortise_buffer version{};
  mortise_code code = OnWriter(visit, true, &Table::commit, &version);
  if (code) return code;
  Buffer owned(version);
  code = CheckBuffer(visit, version);
  if (!code && out) *out = owned.Detach();
  return code;
}

mortise_code RemoveFiles(mortise_call* call, mortise_fs* fs,
                         const mortise_string* paths, uint64_t path_count,
                         mortise_code* codes) {
  const Visit visit(call, RemoveFilesCall::kOperation.name, fs, Threads::kAny);
  std::fill_n(codes, path_count, kUnsetCode);
  mortise_code code =
      visit.Call(&Table::remove_files, paths, path_count, codes);
  if (!visit.refused() && code != MORTISE_UNIMPLEMENTED &&
      std::count(codes, codes + path_count, kUnsetCode) > 0) {
    code = visit.Breach(Rule::kRemoveMany, "left a path's code unset");
  }
  std::replace(codes, codes + path_count, kUnsetCode, code);
  return code;
}

// The slot of an operation that needs no check of its own. The types of its
// arguments are deduced from the slot to which it is assigned.
template <typename Call, typename... Arguments>
mortise_code CallSlot(mortise_call* call, mortise_fs* fs,
                      Arguments... arguments) {
  const Visit visit(call, Call::kOperation.name, fs, Threads::kAny);
  (ClearOutput(arguments), ...);
  if (const mortise_code code = visit.Call(Call::kSlot, arguments...))
    return code;
  mortise_code code = MORTISE_OK;
  ((code = code ? code : CheckOutput(visit, arguments)), ...);
  if (code) (ReleaseOutput(arguments), ...);
  return code;
}

constexpr Table MakeTable() {
  Table table{};
  table.struct_size = sizeof table;
  table.release = ReleaseThrough<&Target::fs, &Table::release>;
  table.capabilities = Capabilities;
  table.find_interface = FindInterface<&Target::fs>;
  FileCalls::ForEach(
      [&]<typename Call>() { table.*Call::kSlot = CallSlot<Call>; });

  // These have checks of their own.
  table.stat = Stat;
  table.open_reader = OpenReader;
  table.open_cursor = OpenCursor;
  table.open_writer = OpenWriter;
  table.remove_files = RemoveFiles;

  table.read_at = ReadAt;
  table.read_ranges = ReadRanges;
  table.map = Map;
  table.release_reader = ReleaseReader;
  table.next_entries = NextEntries;
  table.release_cursor = ReleaseThrough<&Target::fs, &Table::release_cursor>;
  table.write = Write;
  table.sync = Sync;
  table.commit = Commit;
  table.release_writer = ReleaseThrough<&Target::fs, &Table::release_writer>;
  return table;
}

constexpr Table kTable = MakeTable();

}  // namespace
}  // namespace validate

const mortise_fs_table* ValidatingFileSystemTable() {
  return &validate::kTable;
}

mortise_fs* Validate(Validation validation, const mortise_fs_table* table,
                     mortise_fs* fs) {
  auto target = std::make_shared<validate::Target>();
  target->validation = std::move(validation);
  target->fs = ReadStruct(table);
  target->capabilities = ClaimsOf(table, fs);
  return reinterpret_cast<mortise_fs*>(
      validate::Track(std::move(target), fs, nullptr));
}

}  // namespace mortise::host
