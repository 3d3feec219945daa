// Times in a wrong unit, and times that are odd but honest.

#include "patching.h"

namespace mortise::broken {
namespace {

constexpr int64_t kWholeSecond = 1'000'000'000;
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kMicrosecond = 1'000;

using Retime = int64_t (*)(int64_t nanoseconds);

template <int64_t Unit>
int64_t CountIn(int64_t nanoseconds) {
  return nanoseconds / Unit;
}

template <int64_t Shift>
int64_t ShiftBy(int64_t nanoseconds) {
  return nanoseconds + Shift;
}

template <int64_t Time>
int64_t Always(int64_t) {
  return Time;
}

// What Windows calls a FILETIME.
int64_t TicksSince1601(int64_t nanoseconds) {
  return nanoseconds / 100 + 116'444'736'000'000'000;
}

template <Retime Change>
void RetimeStat() {
  offered.fs.stat = [](auto call, auto fs, auto path, auto flags, auto info) {
    const mortise_code code = real.fs.stat(call, fs, path, flags, info);
    if (!code) info->modified_ns = Change(info->modified_ns);
    return code;
  };
}

template <Retime Change>
void RetimeReaders() {
  offered.fs.open_reader = [](auto call, auto fs, auto path, auto hints,
                              auto reader, auto info) {
    const mortise_code code =
        real.fs.open_reader(call, fs, path, hints, reader, info);
    if (!code) info->modified_ns = Change(info->modified_ns);
    return code;
  };
}

template <Retime Change>
void RetimeEntry(const mortise_entry_sink& sink, mortise_entry entry) {
  entry.modified_ns = Change(entry.modified_ns);
  sink.add(sink.self, &entry);
}

template <Retime Change>
void RetimeListings() {
  AlterEntries<RetimeEntry<Change>>();
}

template <Retime Change>
void RetimeAll() {
  RetimeStat<Change>();
  RetimeReaders<Change>();
  RetimeListings<Change>();
}

// Leaves a store that can only read and list, with the table of revision 1.
template <void (*Patch)()>
void OldAndReadOnly() {
  Patch();
  Unclaim<~(MORTISE_FS_LIST | MORTISE_FS_REAL_DIRECTORIES)>();
  offered.fs.struct_size = offsetof(mortise_fs_table, set_attributes);
}

}  // namespace

std::vector<Variant> TimeVariants() {
  const auto wrong = [](const char* name, void (*patch)()) {
    return Variant{name, "memory", "write/modified-time", Rule::kModifiedTime,
                   patch};
  };
  return {
      wrong("stat_in_seconds", RetimeStat<CountIn<kWholeSecond>>),
      wrong("reader_in_milliseconds", RetimeReaders<CountIn<kMillisecond>>),
      wrong("listing_in_microseconds", RetimeListings<CountIn<kMicrosecond>>),
      wrong("time_of_windows", RetimeAll<TicksSince1601>),
  };
}

std::vector<Variant> ReadOnlyTimeVariants() {
  const auto wrong = [](const char* name, void (*patch)()) {
    return Variant{name, "posix", "content/modified-time", Rule::kModifiedTime,
                   patch};
  };
  return {
      wrong("old_stat_in_microseconds",
            OldAndReadOnly<RetimeStat<CountIn<kMicrosecond>>>),
      wrong("old_reader_in_seconds",
            OldAndReadOnly<RetimeReaders<CountIn<kWholeSecond>>>),
      wrong("old_listing_in_milliseconds",
            OldAndReadOnly<RetimeListings<CountIn<kMillisecond>>>),
  };
}

std::vector<Variant> HonestTimes() {
  constexpr int64_t kDay = 86'400 * kWholeSecond;
  const auto honest = [](const char* name, void (*patch)()) {
    return Variant{name, "memory", "*/modified-time", Rule::kModifiedTime,
                   patch};
  };
  return {honest("time_unknown", RetimeAll<Always<0>>),
          honest("clock_a_day_ahead", RetimeAll<ShiftBy<kDay>>),
          honest("clock_a_day_behind", RetimeAll<ShiftBy<-kDay>>)};
}

}  // namespace mortise::broken
