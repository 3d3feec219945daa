// What a BlockingBucket does where its store does not say otherwise.

#include "mortise/objects/blocking_bucket.h"

#include "files/claims.h"

namespace mortise::objects {

std::vector<Option> BlockingBucket::Options(std::vector<Option> own) {
  own.insert(own.end(), {Resources::kMemoryOption,
                         {"connections", MORTISE_OPTION_INTEGER, "32",
                          "The most requests in flight, each on a thread"},
                         Resources::kRetriesOption,
                         Resources::kRetryWaitOption});
  return own;
}

absl::StatusOr<ObjectInfo> BlockingBucket::Stat(const Context& context,
                                                const ObjectRef& object) {
  return Get(context, object, 0, 1,
             [](std::string_view) { return absl::OkStatus(); });
}

absl::Status BlockingBucket::CheckKey(std::string_view) const {
  return absl::OkStatus();
}

absl::StatusOr<std::string> BlockingBucket::BeginUpload(const Context&,
                                                        const Target&) {
  return NotOverridden("BeginUpload");
}

absl::StatusOr<std::string> BlockingBucket::PutPart(const Context&,
                                                    const Target&,
                                                    const std::string&,
                                                    uint64_t, const Body&) {
  return NotOverridden("PutPart");
}

absl::StatusOr<std::string> BlockingBucket::CompleteUpload(
    const Context&, const Target&, const std::string&,
    std::span<const std::string>) {
  return NotOverridden("CompleteUpload");
}

absl::Status BlockingBucket::AbortUpload(const Context&, const Target&,
                                         const std::string&) {
  return NotOverridden("AbortUpload");
}

absl::StatusOr<std::vector<absl::Status>> BlockingBucket::RemoveMany(
    const Context&, std::span<const std::string>) {
  return NotOverridden("RemoveMany");
}

absl::StatusOr<std::string> BlockingBucket::Copy(const Context&,
                                                 const ObjectRef&,
                                                 const Target&) {
  return NotOverridden("Copy");
}

absl::Status BlockingBucket::MakeBucket(const Context&) {
  return NotOverridden("MakeBucket");
}

absl::Status BlockingBucket::RemoveBucket(const Context&) {
  return NotOverridden("RemoveBucket");
}

absl::StatusOr<std::string> BlockingBucket::SignUrl(const Context&,
                                                    std::string_view,
                                                    const SignOptions&) {
  return NotOverridden("SignUrl");
}

}  // namespace mortise::objects
