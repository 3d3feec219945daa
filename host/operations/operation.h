// What the host knows about each operation of a plugin. The router, the layers
// and isolation work from these descriptions, and keep no lists of their own.
//
// This file describes the operations on readers, writers, cursors and devices.
// file_calls.h describes those of a filesystem itself.

#ifndef MORTISE_HOST_OPERATIONS_OPERATION_H_
#define MORTISE_HOST_OPERATIONS_OPERATION_H_

#include <cstdint>
#include <string_view>

#include "mortise/filesystem.h"

namespace mortise::host {

struct Operation {
  // How many paths it takes.
  enum class Paths { kOne, kSourceAndTarget, kAnyNumber };
  // Which of its paths it may change. For a writer, that is the writer's file.
  enum class Changes { kNothing, kLastPath, kEveryPath };
  // When a call to a filesystem may be tried again after a failure.
  enum class Repeats { kNever, kAlways, kWithAtomicCommit };
  // The handle that it gives out.
  enum class Opens { kNothing, kReader, kWriter, kCursor };

  std::string_view name;    // Of its slot. Traces and counters show it.
  std::string_view verb{};  // How an error message names it.
  uint64_t capability =
      0;  // The bit that it needs, or 0 if every store has it.
  Paths paths = Paths::kOne;
  Changes changes = Changes::kNothing;
  // Whether it may make a file or a directory, whose mode a umask can narrow.
  bool creates = false;
  Repeats repeats = Repeats::kNever;
  Opens opens = Opens::kNothing;
  // Whether it brings content to the caller, in an amount that is known only
  // once it has run.
  bool reads_bytes = false;

  bool changes_store() const { return changes != Changes::kNothing; }
};

// On a reader.
inline constexpr Operation kReadAt{
    .name = "read_at", .verb = "read", .reads_bytes = true};
inline constexpr Operation kReadRanges{.name = "read_ranges",
                                       .verb = "read",
                                       .capability = MORTISE_FS_READ_RANGES,
                                       .reads_bytes = true};
inline constexpr Operation kMap{
    .name = "map", .verb = "map", .capability = MORTISE_FS_MAP};

// On a cursor.
inline constexpr Operation kNextEntries{
    .name = "next_entries", .verb = "list", .capability = MORTISE_FS_LIST};

// On a writer.
inline constexpr Operation kWrite{
    .name = "write", .verb = "write", .capability = MORTISE_FS_WRITE};
inline constexpr Operation kSync{.name = "sync",
                                 .verb = "sync",
                                 .capability = MORTISE_FS_SYNC,
                                 .changes = Operation::Changes::kLastPath};
inline constexpr Operation kCommit{.name = "commit",
                                   .verb = "commit",
                                   .capability = MORTISE_FS_WRITE,
                                   .changes = Operation::Changes::kLastPath};

// The operations above, each with the test of whether a table has its slot.
struct HandleOperation {
  const Operation& operation;
  bool (*has_slot)(const mortise_fs_table&);
};
template <auto Slot>
bool HasSlot(const mortise_fs_table& table) {
  return table.*Slot != nullptr;
}
inline constexpr HandleOperation kHandleOperations[] = {
    {kReadAt, HasSlot<&mortise_fs_table::read_at>},
    {kReadRanges, HasSlot<&mortise_fs_table::read_ranges>},
    {kMap, HasSlot<&mortise_fs_table::map>},
    {kNextEntries, HasSlot<&mortise_fs_table::next_entries>},
    {kWrite, HasSlot<&mortise_fs_table::write>},
    {kSync, HasSlot<&mortise_fs_table::sync>},
    {kCommit, HasSlot<&mortise_fs_table::commit>},
};

// On a device. These are only traced and made to fail, so a name is enough.
inline constexpr Operation kAllocate{"allocate"};
inline constexpr Operation kWriteMemory{"write"};
inline constexpr Operation kReadMemory{"read"};
inline constexpr Operation kCopyMemory{"copy"};
inline constexpr Operation kPrepare{"prepare"};
inline constexpr Operation kLaunch{"launch"};
inline constexpr Operation kSynchronize{"synchronize"};
inline constexpr Operation kSelectNodes{"select"};
inline constexpr Operation kCompileGraph{"compile"};
inline constexpr Operation kSaveKernel{"save"};
inline constexpr Operation kLoadKernel{"load"};
inline constexpr const Operation* kDeviceOperations[] = {
    &kAllocate,     &kWriteMemory, &kReadMemory,  &kCopyMemory,
    &kPrepare,      &kLaunch,      &kSynchronize, &kSelectNodes,
    &kCompileGraph, &kSaveKernel,  &kLoadKernel};

}  // namespace mortise::host

#endif  // MORTISE_HOST_OPERATIONS_OPERATION_H_
