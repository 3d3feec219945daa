// Defects that show only when a hook disturbs the store. Those about room,
// access and handles meet a real disk, real modes and real descriptors. A local
// disk cannot restart, so for that the wrapper plays a server with sessions.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "patching.h"

namespace mortise::broken {
namespace disturbed {

using Table = mortise_fs_table;

// Gives the code `To` where a slot gives `From`.
template <auto Slot, mortise_code From, mortise_code To>
void Recode() {
  offered.fs.*Slot = [](auto... arguments) {
    const mortise_code code = (real.fs.*Slot)(arguments...);
    return code == From ? To : code;
  };
}

// Calls `React` when a write fails.
template <void (*React)(mortise_call*, const Origin&)>
void AfterFailedWrite() {
  offered.fs.open_writer =
      OpenWriterSwapping<MORTISE_WRITE_REPLACE, MORTISE_WRITE_REPLACE>;
  offered.fs.write = [](mortise_call* call, auto writer, auto... rest) {
    const mortise_code code = real.fs.write(call, writer, rest...);
    if (code) React(call, origins.Get(writer));
    return code;
  };
}

void RemoveTarget(mortise_call*, const Origin& origin) {
  if (origin.mode == MORTISE_WRITE_REPLACE) unlink(origin.path.c_str());
}

void LeaveDraft(mortise_call*, const Origin& origin) {
  close(creat((origin.path + ".part").c_str(), 0600));
}

std::atomic<mortise_fs*> given_up;

void GiveUp(mortise_call*, const Origin& origin) { given_up = origin.fs; }

void StayFull() {
  AfterFailedWrite<GiveUp>();
  offered.fs.commit = [](mortise_call* call, auto writer, auto version) {
    if (origins.Get(writer).fs == given_up) {
      return mortise_fail(call, MORTISE_RESOURCE_EXHAUSTED, 0, "it was full");
    }
    return real.fs.commit(call, writer, version);
  };
}

// As if it fetched each file to a cache on the same disk.
void NeedRoomToRead() {
  offered.fs.open_reader = [](mortise_call* call, auto fs, auto path,
                              auto... rest) {
    struct statvfs disk {};
    if (statvfs(Cat(View(path)).c_str(), &disk) == 0 && disk.f_bavail == 0) {
      return mortise_fail(call, MORTISE_NOT_FOUND, 0, "not in the cache");
    }
    return real.fs.open_reader(call, fs, path, rest...);
  };
}

void ListNothingIfDenied() {
  static const auto kEmpty = reinterpret_cast<mortise_cursor*>(&offered);
  offered.fs.open_cursor = [](auto call, auto fs, auto path, auto flags,
                              auto cursor) -> mortise_code {
    const auto code = real.fs.open_cursor(call, fs, path, flags, cursor);
    if (code != MORTISE_PERMISSION_DENIED) return code;
    *cursor = kEmpty;
    return MORTISE_OK;
  };
  offered.fs.next_entries = [](auto call, auto cursor, auto sink) {
    return cursor == kEmpty ? 0 : real.fs.next_entries(call, cursor, sink);
  };
  offered.fs.release_cursor = [](auto cursor) {
    if (cursor != kEmpty) real.fs.release_cursor(cursor);
  };
}

void CloseOnlyCommittedWriters() {
  offered.fs.commit = [](auto call, auto writer, auto version) {
    origins.Set(writer, {.path = "committed"});
    return real.fs.commit(call, writer, version);
  };
  offered.fs.release_writer = [](auto writer) {
    if (origins.Get(writer).path.empty()) return;
    origins.Set(writer, {});
    real.fs.release_writer(writer);
  };
}

// Leaks a descriptor of the path whenever `When` says so of an open_reader.
template <bool (*When)(mortise_fs*, mortise_code)>
void LeakInOpenReader() {
  offered.fs.open_reader = [](auto call, auto fs, auto path, auto... rest) {
    const mortise_code code = real.fs.open_reader(call, fs, path, rest...);
    if (When(fs, code)) open(Cat(View(path)).c_str(), O_RDONLY | O_CLOEXEC);
    return code;
  };
}

bool HasFailed(mortise_fs*, mortise_code code) { return code != MORTISE_OK; }

bool IsFirstOfInstance(mortise_fs* fs, mortise_code) {
  const bool first = origins.Get(fs).path.empty();
  origins.Set(fs, {.path = "used"});
  return first;
}

void LeakForEachInstance() {
  LeakInOpenReader<IsFirstOfInstance>();
  offered.fs.release = [](auto fs) {
    origins.Set(fs, {});
    real.fs.release(fs);
  };
}

// How often the server has restarted.
int64_t Session() {
  const char* const log = secure_getenv(kRestartsVariable);
  struct stat status {};
  return log && stat(log, &status) == 0 ? status.st_size : 0;
}

// The session of a handle is kept as the mode of its origin.
void NoteSession(void* handle) { origins.Set(handle, {.mode = Session()}); }
bool IsStale(void* handle) { return origins.Get(handle).mode != Session(); }

mortise_code SessionLost(mortise_call* call) {
  return mortise_fail(call, MORTISE_UNAVAILABLE, 0, "the session has ended");
}

std::atomic<mortise_reader*> newest_reader;

// Lets a slot give `Code`, and do nothing, for a handle of an earlier session.
template <auto Slot, mortise_code Code>
void AnswerStale() {
  offered.fs.*Slot = [](mortise_call* call, auto handle, auto... rest) {
    if (!IsStale(handle)) return (real.fs.*Slot)(call, handle, rest...);
    return Code == MORTISE_OK ? Code : SessionLost(call);
  };
}

// The honest store: a handle of an earlier session gives an error.
void KeepSessions() {
  Unclaim<MORTISE_FS_READ_RANGES>();
  offered.fs.read_ranges = nullptr;
  offered.fs.open_reader = [](auto call, auto fs, auto path, auto hints,
                              auto reader, auto info) {
    const auto code = real.fs.open_reader(call, fs, path, hints, reader, info);
    if (!code) NoteSession(newest_reader = *reader);
    return code;
  };
  offered.fs.release_reader = [](mortise_reader* reader) {
    if (newest_reader == reader) newest_reader = nullptr;
    real.fs.release_reader(reader);
  };
  offered.fs.open_cursor = [](auto call, auto fs, auto path, auto flags,
                              auto cursor) {
    const auto code = real.fs.open_cursor(call, fs, path, flags, cursor);
    if (!code) NoteSession(*cursor);
    return code;
  };
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    const auto code = real.fs.open_writer(call, fs, path, options, writer);
    if (!code) NoteSession(*writer);
    return code;
  };
  AnswerStale<&Table::read_at, MORTISE_UNAVAILABLE>();
  AnswerStale<&Table::next_entries, MORTISE_UNAVAILABLE>();
  AnswerStale<&Table::write, MORTISE_UNAVAILABLE>();
  AnswerStale<&Table::commit, MORTISE_UNAVAILABLE>();
}

// The new session has given the number of the old handle to another file.
void ReadThroughReusedHandle() {
  KeepSessions();
  offered.fs.read_at = [](auto call, mortise_reader* reader, auto... rest) {
    if (IsStale(reader)) reader = newest_reader;
    if (!reader || IsStale(reader)) return SessionLost(call);
    return real.fs.read_at(call, reader, rest...);
  };
}

void CloseReusedHandle() {
  KeepSessions();
  offered.fs.release_reader = [](mortise_reader* reader) {
    if (IsStale(reader)) origins.Set(newest_reader, {.mode = -1});
    real.fs.release_reader(reader);
  };
}

void EndStaleFiles() {
  KeepSessions();
  offered.fs.read_at = [](auto call, auto reader, auto offset, auto data,
                          uint64_t size, auto count) {
    if (IsStale(reader)) size = 0;
    return real.fs.read_at(call, reader, offset, data, size, count);
  };
}

void EndStaleListings() {
  KeepSessions();
  AnswerStale<&Table::next_entries, MORTISE_OK>();
}

void CommitStaleWritersInSilence() {
  KeepSessions();
  AnswerStale<&Table::commit, MORTISE_OK>();
}

void NeverReconnect() {
  KeepSessions();
  offered.fs.create = [](auto call, auto config, auto fs) {
    const mortise_code code = real.fs.create(call, config, fs);
    if (!code) NoteSession(*fs);
    return code;
  };
  static const auto kOpenWriter = offered.fs.open_writer;
  offered.fs.open_writer = [](auto call, auto fs, auto... rest) {
    return IsStale(fs) ? SessionLost(call) : kOpenWriter(call, fs, rest...);
  };
}

}  // namespace disturbed

std::vector<Variant> HookVariants() {
  using namespace disturbed;  // NOLINT(google-build-using-namespace)
  constexpr mortise_code kFull = MORTISE_RESOURCE_EXHAUSTED;
  constexpr mortise_code kDenied = MORTISE_PERMISSION_DENIED;
  return {
      {"write_ignores_no_space", "posix", "outage/full/write",
       Rule::kNoFalseSuccess, Recode<&Table::write, kFull, MORTISE_OK>},
      {"failed_write_loses_file", "posix", "outage/full/write",
       Rule::kAtomicCommit, AfterFailedWrite<RemoveTarget>},
      {"failed_write_leaves_draft", "posix", "outage/full/write",
       Rule::kAbandon, AfterFailedWrite<LeaveDraft>},
      {"stays_full", "posix", "outage/full/write", Rule::kRecovers, StayFull},
      {"copy_ignores_no_space", "posix", "outage/full/other-changes",
       Rule::kNoFalseSuccess, Recode<&Table::copy, kFull, MORTISE_OK>},
      {"missing_when_full", "posix", "outage/full/read", Rule::kNoFalseAbsence,
       NeedRoomToRead},
      {"denied_writer_exists", "posix", "outage/denied/write",
       Rule::kNoFalseAbsence,
       Recode<&Table::open_writer, kDenied, MORTISE_ALREADY_EXISTS>},
      {"denied_removal_succeeds", "posix", "outage/denied/other-changes",
       Rule::kNoFalseSuccess, Recode<&Table::remove_file, kDenied, MORTISE_OK>},
      {"denied_is_missing", "posix", "outage/denied/read",
       Rule::kNoFalseAbsence, Recode<&Table::stat, kDenied, MORTISE_NOT_FOUND>},
      {"denied_is_empty", "posix", "outage/denied/list", Rule::kNoFalseEnd,
       ListNothingIfDenied},
      {"reads_reused_handle", "posix", "outage/restart/read", Rule::kRecovers,
       ReadThroughReusedHandle},
      {"closes_reused_handle", "posix", "outage/restart/read", Rule::kRecovers,
       CloseReusedHandle},
      {"restart_ends_file", "posix", "outage/restart/read", Rule::kNoFalseEnd,
       EndStaleFiles},
      {"restart_ends_listing", "posix", "outage/restart/list",
       Rule::kNoFalseEnd, EndStaleListings},
      {"restart_drops_commit", "posix", "outage/restart/write",
       Rule::kNoFalseSuccess, CommitStaleWritersInSilence},
      {"down_after_restart", "posix", "outage/restart/write", Rule::kRecovers,
       NeverReconnect},
      {"readers_stay_open", "posix", "outage/handles/readers", Rule::kNoLeak,
       [] { offered.fs.release_reader = [](auto) {}; }},
      {"cursors_stay_open", "posix", "outage/handles/cursors", Rule::kNoLeak,
       [] { offered.fs.release_cursor = [](auto) {}; }},
      {"abandoned_writers_stay_open", "posix", "outage/handles/writers",
       Rule::kNoLeak, CloseOnlyCommittedWriters},
      {"failed_open_stays_open", "posix", "outage/handles/failed-calls",
       Rule::kNoLeak, LeakInOpenReader<HasFailed>},
      {"instances_stay_open", "posix", "outage/handles/instances",
       Rule::kNoLeak, LeakForEachInstance},
  };
}

Variant HonestSessions() {
  return {"honest_sessions", "posix", "outage/restart/*", Rule::kRecovers,
          disturbed::KeepSessions};
}

}  // namespace mortise::broken
