#include "files/directory_copier.h"

#include <sys/stat.h>

#include <cassert>

#include "mortise/host/uri.h"

namespace mortise::host {

absl::StatusOr<DirectoryCopier::Begun> DirectoryCopier::Begin(
    const Context& context, std::string_view to, const FileInfo& source) const {
  assert(plan_.real_target());
  if (!(plan_.target_can & MORTISE_FS_DIRECTORIES))
    return Begun{.existed = true};
  const FileAttributes carried = plan_.carried.ForDirectory(source);
  const auto mode = carried.mode ? carried.mode : carried.initial_mode;
  // A mode that is preserved waits for the owner and the ACL that go with it.
  const uint32_t initial =
      S_IRWXU | (carried.mode ? 0 : mode.value_or(ACCESSPERMS));
  const absl::Status made =
      mode ? files_.MakeDirectoryWith(context, to, {.initial_mode = initial})
           : files_.MakeDirectory(context, to);
  if (made.ok()) return Begun{.granted = initial};
  if (!absl::IsAlreadyExists(made)) return made;
  return Begun{.existed = true,
               .granted = mode ? PrepareExisting(context, to, *mode) : 0};
}

uint32_t DirectoryCopier::PrepareExisting(const Context& context,
                                          std::string_view to,
                                          uint32_t source_mode) const {
  // An earlier copy of a read-only directory is read-only too, and replacing a
  // file in one step takes the right to write there.
  const uint32_t closed_to_owner = S_IRWXU & ~source_mode;
  if (!closed_to_owner && !plan_.carried.preserves()) return 0;
  const auto present = ModeOf(context, to).value_or(std::nullopt);
  if (!present) return 0;
  uint32_t mode = *present | closed_to_owner;
  if (plan_.carried.preserves()) mode &= source_mode | ~(S_IRWXG | S_IRWXO);
  if (mode == *present ||
      !files_.SetAttributes(context, to, {.mode = mode}, 0).ok())
    return 0;
  return mode & ~*present;
}

absl::Status DirectoryCopier::Finish(const Context& context,
                                     std::string_view to,
                                     const FileInfo& source,
                                     const Begun& begun) const {
  const FileAttributes carried = plan_.carried.ForDirectory(source);
  if (!carried.initial_mode)
    return carried.present() ? Set(context, to, carried) : absl::OkStatus();
  const uint32_t excess = begun.granted & ~*carried.initial_mode;
  if (!excess) return absl::OkStatus();
  // Only the store knows what its umask has made of the mode.
  MORTISE_ASSIGN_OR_RETURN(const auto present, ModeOf(context, to));
  return Set(context, to, {.mode = present.value_or(begun.granted) & ~excess});
}

bool DirectoryCopier::NeedsMarker(const FileInfo& source) const {
  constexpr uint32_t kUsualMode = 0755;
  FileAttributes carried = plan_.carried.ForDirectory(source);
  if (carried.initial_mode)
    return (*carried.initial_mode & kUsualMode) != kUsualMode;
  if (carried.native && carried.native->empty()) carried.native.reset();
  return carried.present() != 0;
}

absl::Status DirectoryCopier::Mark(const Context& context, std::string_view to,
                                   const FileInfo& source) const {
  assert(!plan_.real_target());
  if (!(plan_.target_can & MORTISE_FS_DIRECTORIES)) return absl::OkStatus();
  // The root of a bucket has no key at which a marker could be.
  if (!NeedsMarker(source) || BaseName(to).empty()) {
    const absl::Status made = files_.MakeDirectory(context, to);
    return absl::IsAlreadyExists(made) ? absl::OkStatus() : made;
  }
  const FileAttributes carried = plan_.carried.ForDirectory(source);
  absl::Status made = GiveAttributes(
      files_, plan_, to, carried, [&](const FileAttributes& given) {
        return files_.MakeDirectoryWith(context, to, given);
      });
  if (!absl::IsAlreadyExists(made)) return made;
  if (!carried.initial_mode) return Set(context, to, carried);
  // The directory may exist only because this copy has begun to fill it. So it
  // keeps its own mode only if it has one.
  MORTISE_ASSIGN_OR_RETURN(const auto present, ModeOf(context, to));
  if (present) return absl::OkStatus();
  return Set(context, to, {.mode = carried.initial_mode});
}

absl::StatusOr<std::optional<uint32_t>> DirectoryCopier::ModeOf(
    const Context& context, std::string_view uri) const {
  MORTISE_ASSIGN_OR_RETURN(const FileInfo info,
                           files_.Stat(context, uri, MORTISE_FILE_MODE));
  return info.attributes ? info.attributes->mode : std::nullopt;
}

absl::Status DirectoryCopier::Set(const Context& context, std::string_view to,
                                  const FileAttributes& attributes) const {
  const auto set = [&](const FileAttributes& given) {
    // A mode that was refused has become an initial one, which is too late.
    return files_.SetAttributes(
        context, to, given.Only(~uint64_t{MORTISE_FILE_INITIAL_MODE}), 0);
  };
  return GiveAttributes(
      files_, plan_, to, attributes, set, [&](const FileAttributes& trial) {
        // The mode could take away the right to try the next pair.
        return set(trial.Only(~uint64_t{MORTISE_FILE_MODE})).ok();
      });
}

}  // namespace mortise::host
