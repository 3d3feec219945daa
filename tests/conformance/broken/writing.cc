// Defects in the operations that change a store.

#include "absl/strings/str_replace.h"
#include "mortise/basic_call.h"
#include "patching.h"

namespace mortise::broken {
namespace {

template <int64_t From, int64_t To>
void SwapMode() {
  offered.fs.open_writer = OpenWriterSwapping<From, To>;
}

void RememberWriters() {
  SwapMode<MORTISE_WRITE_REPLACE, MORTISE_WRITE_REPLACE>();
}

// Lets `Change` alter the path of each writer.
template <std::string (*Change)(const std::string&)>
void AlterWrittenPath() {
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto... rest) {
    return real.fs.open_writer(call, fs, ToC(Change(Cat(View(path)))), rest...);
  };
}

std::string DecodeSpace(const std::string& path) {
  return absl::StrReplaceAll(path, {{"%20", " "}});
}

std::string CutAtNul(const std::string& path) {
  return path.substr(0, path.find('\0'));
}

void CheckThenCreate() {
  SwapMode<MORTISE_WRITE_CREATE_ONLY, MORTISE_WRITE_REPLACE>();
  offered.fs.commit = [](auto call, auto writer, auto version) -> mortise_code {
    const Origin origin = origins.Get(writer);
    if (origin.mode == MORTISE_WRITE_CREATE_ONLY &&
        Exists(call, origin.fs, ToC(origin.path))) {
      return mortise_fail(call, MORTISE_ALREADY_EXISTS, 0, "it exists");
    }
    Dawdle();
    return real.fs.commit(call, writer, version);
  };
}

void CheckVersionAtOpenOnly() {
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    const mortise_code code =
        real.fs.open_writer(call, fs, path, options, writer);
    if (code || options->mode != MORTISE_WRITE_IF_VERSION) return code;
    real.fs.release_writer(*writer);
    return OpenWriterAs(MORTISE_WRITE_REPLACE, call, fs, path, options, writer);
  };
}

void RemoveThenCommit() {
  RememberWriters();
  offered.fs.commit = [](auto call, auto writer, auto version) {
    const Origin origin = origins.Get(writer);
    real.fs.remove_file(call, origin.fs, ToC(origin.path));
    Dawdle();
    return real.fs.commit(call, writer, version);
  };
}

void ShowTemporaryFile() {
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    Touch(call, fs, Cat(View(path), ".part"));
    return OpenWriterAs(options->mode, call, fs, path, options, writer);
  };
  offered.fs.release_writer = [](auto writer) {
    const Origin origin = origins.Get(writer);
    mortise_basic_call own;
    real.fs.remove_file(mortise_basic_call_init(&own), origin.fs,
                        ToC(origin.path + ".part"));
    real.fs.release_writer(writer);
  };
}

void CommitOnRelease() {
  offered.fs.commit = [](auto call, auto writer, auto version) {
    origins.Set(writer, {.path = "committed"});
    return real.fs.commit(call, writer, version);
  };
  offered.fs.release_writer = [](auto writer) {
    mortise_basic_call own;
    mortise_buffer version{};
    if (origins.Get(writer).path.empty()) {
      real.fs.commit(mortise_basic_call_init(&own), writer, &version);
    }
    origins.Set(writer, {});
    mortise_release_buffer(&version);
    real.fs.release_writer(writer);
  };
}

// No single operation on a fresh folder shows this.
void AppendForgetsRename() {
  static std::string renamed;
  offered.fs.rename = [](auto call, auto fs, auto from, auto to, auto flags) {
    const mortise_code code = real.fs.rename(call, fs, from, to, flags);
    if (!code) renamed = View(to);
    return code;
  };
  offered.fs.open_writer = [](auto call, auto fs, auto path, auto options,
                              auto writer) {
    const bool forgets =
        options->mode == MORTISE_WRITE_APPEND && View(path) == renamed;
    return OpenWriterAs(
        forgets ? int64_t{MORTISE_WRITE_REPLACE} : options->mode, call, fs,
        path, options, writer);
  };
}

}  // namespace

std::vector<Variant> WritingVariants() {
  return {
      {"create_only_ignored", "memory", "create-only/file", Rule::kCreateOnly,
       SwapMode<MORTISE_WRITE_CREATE_ONLY, MORTISE_WRITE_REPLACE>},
      {"create_only_races", "posix", "race/create-only", Rule::kCreateOnly,
       CheckThenCreate},
      {"append_truncates", "memory", "append/file", Rule::kAppend,
       SwapMode<MORTISE_WRITE_APPEND, MORTISE_WRITE_REPLACE>},
      {"append_forgets_rename", "memory", "random/*", Rule::kAppend,
       AppendForgetsRename},
      {"replace_appends", "memory", "write/shorter", Rule::kCommit,
       SwapMode<MORTISE_WRITE_REPLACE, MORTISE_WRITE_APPEND>},
      {"if_version_ignored", "memory", "if-version/stale", Rule::kIfVersion,
       SwapMode<MORTISE_WRITE_IF_VERSION, MORTISE_WRITE_REPLACE>},
      {"if_version_at_open_only", "memory", "if-version/changed-meanwhile",
       Rule::kIfVersion, CheckVersionAtOpenOnly},
      {"unclaimed_mode_ignored", "memory", "unclaimed/append",
       Rule::kUnclaimedRefused,
       [] {
         SwapMode<MORTISE_WRITE_APPEND, MORTISE_WRITE_REPLACE>();
         Unclaim<MORTISE_FS_APPEND>();
       }},
      {"decodes_percent", "memory", "names/percent", Rule::kLiteralNames,
       AlterWrittenPath<DecodeSpace>},
      {"cuts_at_nul", "posix", "names/nul", Rule::kLiteralNames,
       AlterWrittenPath<CutAtNul>},
      {"commit_not_atomic", "posix", "race/commit-observed",
       Rule::kAtomicCommit, RemoveThenCommit},
      {"temporary_file_survives_kill", "posix", "kill/writing",
       Rule::kAtomicCommit, ShowTemporaryFile},
      {"release_commits", "memory", "write/abandoned", Rule::kAbandon,
       CommitOnRelease},
      {"truncates_on_open", "memory", "write/hidden-until-commit",
       Rule::kAtomicCommit,
       [] {
         offered.fs.open_writer = [](auto call, auto fs, auto path,
                                     auto options, auto writer) {
           if (options->mode == 0) Touch(call, fs, Cat(View(path)));
           return real.fs.open_writer(call, fs, path, options, writer);
         };
       }},
      {"loses_last_byte", "posix", "size/65537", Rule::kCommit,
       [] {
         offered.fs.write = [](auto call, auto writer, auto data,
                               uint64_t size) {
           return real.fs.write(call, writer, data, size - (size % 65536 == 1));
         };
       }},
      {"sync_does_nothing", "memory", "sync/publishes", Rule::kSync,
       [] { offered.fs.sync = [](auto...) { return 0; }; }},
      {"directory_made_twice", "memory", "make-directory/empty-directory",
       Rule::kDirectories,
       [] {
         offered.fs.make_directory = [](auto... all) {
           const mortise_code code = real.fs.make_directory(all...);
           return code == MORTISE_ALREADY_EXISTS ? 0 : code;
         };
       }},
      {"remove_only_empties", "memory", "remove/file", Rule::kRemove,
       [] {
         offered.fs.remove_file = [](auto call, auto fs, auto path) {
           Touch(call, fs, Cat(View(path)));
           return 0;
         };
       }},
      {"removes_by_prefix", "memory", "remove/file", Rule::kNoSideEffects,
       [] {
         offered.fs.remove_file = [](auto call, auto fs, auto path) {
           real.fs.remove_file(call, fs, ToC(Cat(View(path), ".0")));
           return real.fs.remove_file(call, fs, path);
         };
       }},
      {"removing_missing_succeeds", "memory", "remove/missing",
       Rule::kPathCodes,
       [] {
         offered.fs.remove_file = [](auto... all) {
           const mortise_code code = real.fs.remove_file(all...);
           return code == MORTISE_NOT_FOUND ? 0 : code;
         };
       }},
      {"remove_many_stops", "memory", "remove-many/mixed", Rule::kRemoveMany,
       [] {
         offered.fs.remove_files = [](auto call, auto fs, auto paths,
                                      uint64_t count, mortise_code* codes) {
           mortise_code code = MORTISE_OK;
           for (uint64_t i = 0; i < count; ++i) {
             if (!code)
               code = real.fs.remove_files(call, fs, paths + i, 1, codes + i);
             codes[i] = code;
           }
           return code;
         };
       }},
      {"rename_leaves_source", "memory", "rename/file-to-missing",
       Rule::kRename, [] { offered.fs.rename = real.fs.copy; }},
      {"rename_not_atomic", "posix", "race/rename-observed",
       Rule::kAtomicRename,
       [] {
         offered.fs.rename = [](auto call, auto fs, auto from, auto to,
                                auto flags) {
           real.fs.remove_file(call, fs, to);
           Dawdle();
           return real.fs.rename(call, fs, from, to, flags);
         };
       }},
      {"no_replace_ignored", "memory", "rename-no-replace/file-to-file",
       Rule::kNoReplace,
       [] {
         offered.fs.rename = [](auto call, auto fs, auto from, auto to, auto) {
           return real.fs.rename(call, fs, from, to, 0);
         };
       }},
      {"copy_moves", "memory", "copy/file-to-missing", Rule::kCopy,
       [] { offered.fs.copy = real.fs.rename; }},
  };
}

}  // namespace mortise::broken
