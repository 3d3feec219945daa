// Defects in making symlinks, and in the operations that meet one.

#include <filesystem>

#include "patching.h"

namespace mortise::broken {
namespace {

// Where a link on the local disk leads. Any other path is given back as it is.
std::string Resolved(mortise_string path) {
  std::error_code no_link;
  const std::filesystem::path link(View(path));
  const auto target = std::filesystem::read_symlink(link, no_link);
  return no_link ? link : link.parent_path() / target;
}

void MakeLinkThroughLink() {
  offered.fs.make_link = [](auto call, auto fs, auto path, auto... rest) {
    return real.fs.make_link(call, fs, ToC(Resolved(path)), rest...);
  };
}

void TidyTarget() {
  offered.fs.make_link = [](auto call, auto fs, auto path, auto target,
                            auto... rest) {
    const std::string tidy =
        std::filesystem::path(View(target)).lexically_normal();
    return real.fs.make_link(call, fs, path, ToC(tidy), rest...);
  };
}

// It asks whether the name is taken with a stat that follows links.
void ReplaceDanglingLink() {
  offered.fs.make_link = [](auto call, auto fs, auto path, auto target,
                            auto attributes, uint64_t flags) {
    return real.fs.make_link(call, fs, path, target, attributes,
                             Exists(call, fs, path) ? flags : 0);
  };
}

void ListLinksAsFiles() {
  offered.fs.next_entries = [](auto call, auto cursor,
                               const mortise_entry_sink* sink) {
    const mortise_entry_sink changing{
        sizeof changing, &sink, [](void* self, const mortise_entry* entry) {
          const auto* outer = *static_cast<const mortise_entry_sink**>(self);
          mortise_entry changed = *entry;
          if (changed.kind == MORTISE_KIND_SYMLINK)
            changed.kind = MORTISE_KIND_FILE;
          outer->add(outer->self, &changed);
        }};
    return real.fs.next_entries(call, cursor, &changing);
  };
}

}  // namespace

std::vector<Variant> LinkVariants() {
  return {
      {"stat_ignores_no_follow", "memory", "links/read-back", Rule::kLinks,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, uint64_t flags,
                              auto info) {
           return real.fs.stat(call, fs, path,
                               flags & MORTISE_FILE_ALL_ATTRIBUTES, info);
         };
       }},
      {"stat_never_follows", "memory", "links/follow", Rule::kLinks,
       [] {
         offered.fs.stat = [](auto call, auto fs, auto path, auto flags,
                              auto info) {
           return real.fs.stat(call, fs, path, flags | MORTISE_STAT_NO_FOLLOW,
                               info);
         };
       }},
      {"set_ignores_no_follow", "memory", "links/time", Rule::kLinks,
       [] {
         offered.fs.set_attributes = [](auto call, auto fs, auto path,
                                        auto attributes, auto) {
           return real.fs.set_attributes(call, fs, path, attributes, 0);
         };
       }},
      {"link_made_through_link", "posix", "links/replace", Rule::kLinks,
       MakeLinkThroughLink},
      {"link_target_tidied", "memory", "links/odd-targets", Rule::kLinks,
       TidyTarget},
      {"dangling_link_taken_for_free", "memory", "links/no-replace",
       Rule::kNoReplace, ReplaceDanglingLink},
      {"loop_taken_for_missing", "memory", "links/loop", Rule::kLinks,
       [] {
         offered.fs.stat = [](mortise_call* call,
                              auto... rest) -> mortise_code {
           if (!real.fs.stat(call, rest...)) return MORTISE_OK;
           return mortise_fail(call, MORTISE_NOT_FOUND, 0, "no such file");
         };
       }},
      {"remove_follows_link", "posix", "links/remove", Rule::kRemove,
       [] {
         offered.fs.remove_file = [](auto call, auto fs, auto path) {
           return real.fs.remove_file(call, fs, ToC(Resolved(path)));
         };
       }},
      {"rename_writes_through_link", "posix", "links/rename", Rule::kRename,
       [] {
         offered.fs.rename = [](auto call, auto fs, auto from, auto to,
                                auto flags) {
           return real.fs.rename(call, fs, from, ToC(Resolved(to)), flags);
         };
       }},
      {"links_listed_as_files", "memory", "links/list", Rule::kListing,
       ListLinksAsFiles},
      {"link_flag_ignored", "memory", "unknown/make-link-flag",
       Rule::kUnclaimedRefused,
       [] {
         offered.fs.make_link = [](auto call, auto fs, auto path, auto target,
                                   auto attributes, uint64_t flags) {
           return real.fs.make_link(call, fs, path, target, attributes,
                                    flags & MORTISE_NO_REPLACE);
         };
       }},
      {"claims_links_without_slot", "memory", "load", Rule::kClaimedSlots,
       [] { offered.fs.make_link = nullptr; }},
  };
}

}  // namespace mortise::broken
