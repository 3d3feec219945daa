// Defects in what an object service offers: tickets, old versions, buckets and
// signed URLs.

#include <cstdlib>

#include "mortise/basic_call.h"
#include "mortise/sdk/buffer.h"
#include "patching.h"

namespace mortise::broken {
namespace {

// The ticket is only the path, which the target looks up in its own bucket.
void CopyOwnFileOfThatName() {
  offered.fs.issue_ticket = [](auto, auto, auto path, mortise_buffer* ticket) {
    *ticket = Buffer::Of(Cat(View(path))).Detach();
    return 0;
  };
  offered.fs.copy_by_ticket = [](auto call, auto fs, auto to, auto ticket,
                                 auto flags) {
    return real.fs.copy(call, fs, ticket, to, flags);
  };
}

void LoseMetadataByTicket() {
  offered.fs.copy_by_ticket = [](auto call, auto fs, auto to, auto... rest) {
    if (const mortise_code code = real.fs.copy_by_ticket(call, fs, to, rest...))
      return code;
    auto none = NewStruct<mortise_file_attributes>();
    none.present = MORTISE_FILE_METADATA;
    return real.fs.set_attributes(call, fs, to, &none, 0);
  };
}

void OpenNewestVersion() {
  offered.fs.open_version = [](auto call, auto fs, auto path, auto,
                               auto... rest) {
    return real.fs.open_reader(call, fs, path, rest...);
  };
}

void FallBackOnNewestVersion() {
  offered.fs.open_version = [](auto call, auto fs, auto path, auto id,
                               auto... rest) {
    if (!real.fs.open_version(call, fs, path, id, rest...)) return 0;
    return real.fs.open_reader(call, fs, path, rest...);
  };
}

// As Azure's own call does, it takes the files with the bucket.
void RemoveFullBucket() {
  offered.fs.open_writer =
      OpenWriterSwapping<MORTISE_WRITE_REPLACE, MORTISE_WRITE_REPLACE>;
  static std::string written;
  offered.fs.commit = [](auto call, auto writer, auto version) {
    written = origins.Get(writer).path;
    return real.fs.commit(call, writer, version);
  };
  offered.fs.remove_bucket = [](auto call, auto fs, auto path) {
    mortise_basic_call own;
    real.fs.remove_file(mortise_basic_call_init(&own), fs, ToC(written));
    return real.fs.remove_bucket(call, fs, path);
  };
}

void MakeBucketOnWrite() {
  offered.fs.open_writer = [](auto call, auto fs, auto... rest) {
    mortise_basic_call own;
    real.fs.make_bucket(mortise_basic_call_init(&own), fs, ToC("/"));
    return real.fs.open_writer(call, fs, rest...);
  };
}

// Lets `Alter` change the options of each signature.
template <void (*Alter)(mortise_sign_options&)>
void AlterSigning() {
  offered.fs.sign_url = [](auto call, auto fs, auto path, auto options,
                           auto url) {
    mortise_sign_options changed = *options;
    Alter(changed);
    return real.fs.sign_url(call, fs, path, &changed, url);
  };
}

void AlwaysGet(mortise_sign_options& options) { options.method = ToC("GET"); }
void AlwaysAnHour(mortise_sign_options& options) { options.lifetime_s = 3600; }

// It signs the file's directory, and puts the name into that URL as it is.
void SignDirectory() {
  offered.fs.sign_url = [](auto call, auto fs, auto path, auto options,
                           mortise_buffer* url) {
    const size_t name = View(path).rfind('/') + 1;
    const mortise_code code = real.fs.sign_url(
        call, fs, ToC(View(path).substr(0, name)), options, url);
    if (code) return code;
    std::string text(Buffer(*url).view());
    text.insert(text.find('?'), View(path).substr(name));
    *url = Buffer::Of(text).Detach();
    return code;
  };
}

}  // namespace

Variant ForbidsBucketCalls() {
  return {"forbids_bucket_calls", "flat", "", Rule::kBuckets, [] {
            offered.fs.make_bucket = [](auto...) -> mortise_code {
              std::abort();
            };
            offered.fs.remove_bucket = offered.fs.make_bucket;
          }};
}

std::vector<Variant> ServiceVariants() {
  return {
      {"ticket_copies_namesake", "flat", "copy-between/other-bucket",
       Rule::kCopyBetween, CopyOwnFileOfThatName},
      {"ticket_copies_newer_content", "flat", "copy-between/replaced",
       Rule::kCopyBetween, CopyOwnFileOfThatName},
      {"any_text_is_a_ticket", "flat", "copy-between/foreign-ticket",
       Rule::kCopyBetween, CopyOwnFileOfThatName},
      {"ticket_loses_metadata", "flat", "copy-between/kept", Rule::kCopyBetween,
       LoseMetadataByTicket},
      {"ticket_ignores_no_replace", "flat",
       "copy-by-ticket-no-replace/every-path", Rule::kNoReplace,
       [] {
         offered.fs.copy_by_ticket = [](auto call, auto fs, auto to,
                                        auto ticket, auto) {
           return real.fs.copy_by_ticket(call, fs, to, ticket, 0);
         };
       }},
      {"old_version_is_newest", "flat", "old-versions/replaced",
       Rule::kOldVersions, OpenNewestVersion},
      {"unknown_version_is_newest", "flat", "old-versions/unknown",
       Rule::kOldVersions, FallBackOnNewestVersion},
      {"removes_full_bucket", "flat", "buckets/life", Rule::kBuckets,
       RemoveFullBucket},
      {"write_makes_bucket", "flat", "buckets/life", Rule::kBuckets,
       MakeBucketOnWrite},
      {"bucket_made_twice", "flat", "buckets/life", Rule::kBuckets,
       [] {
         offered.fs.make_bucket = [](auto... all) {
           const mortise_code code = real.fs.make_bucket(all...);
           return code == MORTISE_ALREADY_EXISTS ? 0 : code;
         };
       }},
      {"bucket_path_ignored", "flat", "buckets/life", Rule::kBuckets,
       [] {
         offered.fs.remove_bucket = [](auto call, auto fs, auto) {
           return real.fs.remove_bucket(call, fs, ToC("/"));
         };
       }},
      {"signature_ignores_method", "flat", "sign/one-method", Rule::kSign,
       AlterSigning<AlwaysGet>},
      {"signs_any_method", "flat", "sign/invalid", Rule::kSign,
       AlterSigning<AlwaysGet>},
      {"signature_ignores_lifetime", "flat", "sign/lifetime", Rule::kSign,
       AlterSigning<AlwaysAnHour>},
      {"signature_ignores_name", "flat", "sign/one-file", Rule::kSign,
       SignDirectory},
      {"signed_name_not_escaped", "flat", "sign/odd-name", Rule::kSign,
       SignDirectory},
      {"unclaimed_signing_works", "flat", "unclaimed/sign",
       Rule::kUnclaimedRefused, Unclaim<MORTISE_FS_SIGN>},
      {"unclaimed_buckets_work", "flat", "unclaimed/buckets",
       Rule::kUnclaimedRefused, Unclaim<MORTISE_FS_BUCKETS>},
      {"claims_tickets_without_slot", "flat", "load", Rule::kClaimedSlots,
       [] { offered.fs.copy_by_ticket = nullptr; }},
  };
}

}  // namespace mortise::broken
