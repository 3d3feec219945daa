// What a bucket does where its store does not say otherwise.

#include "mortise/objects/bucket.h"

#include <algorithm>

#include "files/relay.h"

namespace mortise::objects {

uint64_t UploadLimits::PartSize(uint64_t index, uint64_t size_hint) const {
  if (part_size == 0) return UINT64_MAX;
  // Half of the parts are left over, in case the hint is too low.
  const uint64_t for_hint = size_hint / (most_parts / 2) / kMiB * kMiB + kMiB;
  const uint64_t doublings = equal_parts ? 0 : index / (most_parts / 10);
  return std::min(
      largest_part,
      std::max(for_hint, part_size << std::min<uint64_t>(doublings, 20)));
}

absl::StatusOr<uint64_t> Upload::Keep(const Context&, const ObjectInfo&) {
  return 0;
}

Bucket::Bucket(Traits traits, std::unique_ptr<internal::Source> source)
    : traits_(std::move(traits)), source_(std::move(source)) {}

Bucket::~Bucket() = default;

Call Bucket::Stat(const ObjectRef& object, ObjectInfo& info) {
  return source_->Open(object, 0, {{nullptr, 1}},
                       [&info](ObjectInfo found, uint64_t, uint64_t) {
                         info = std::move(found);
                       });
}

absl::Status Bucket::CheckKey(std::string_view) const {
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Upload>> Bucket::BeginUpload(const Context&,
                                                            const Target&,
                                                            uint64_t, bool) {
  return NotOverridden("BeginUpload");
}

Call Bucket::RemoveMany(std::span<const std::string>, std::span<absl::Status>) {
  return Call(NotOverridden("RemoveMany"));
}

absl::StatusOr<std::string> Bucket::Copy(const Context& context,
                                         std::string_view from,
                                         const ObjectInfo& source,
                                         const Target& target) {
  if (!source.other_bucket.empty()) return NotOverridden("Copy");
  return RelayCopy(context, *this, from, source, target);
}

std::string Bucket::ServiceName() const { return ""; }

std::string Bucket::name() const { return source_->resources().authority(); }

absl::Status Bucket::Update(const Context& context, const ObjectInfo& object,
                            const Target& target) {
  Target again = target;
  if (!Claims(*this, MORTISE_FS_IF_VERSION)) again.condition.reset();
  return Copy(context, target.key, object, again).status();
}

absl::Status Bucket::FetchTags(const Context&, const ObjectRef&,
                               StoredAttributes&) {
  return absl::OkStatus();
}

absl::StatusOr<Fields::value_type> Bucket::EncodeMetadata(
    const std::string& name, const std::string& value) const {
  return Fields::value_type(name, value);
}

std::string Bucket::DecodeMetadata(const std::string& value) const {
  return value;
}

std::unique_ptr<Checksum> Bucket::NewChecksum(std::string_view) {
  return nullptr;
}

absl::Status Bucket::MakeBucket(const Context&) {
  return NotOverridden("MakeBucket");
}

absl::Status Bucket::RemoveBucket(const Context&) {
  return NotOverridden("RemoveBucket");
}

absl::StatusOr<std::string> Bucket::SignUrl(const Context&, std::string_view,
                                            const SignOptions&) {
  return NotOverridden("SignUrl");
}

}  // namespace mortise::objects
