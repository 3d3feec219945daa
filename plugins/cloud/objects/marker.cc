#include "objects/marker.h"

namespace mortise::cloud {
namespace {

class MarkerWriter final : public Writer {
 public:
  MarkerWriter(Bucket& bucket, std::string prefix)
      : bucket_(bucket), prefix_(std::move(prefix)) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    return data.empty() ? context.Check()
                        : ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  }

  absl::Status Sync(const Context& context) override {
    return PutMarker(context, bucket_, prefix_);
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(Sync(context));
    return "";
  }

 private:
  Bucket& bucket_;
  const std::string prefix_;
};

}  // namespace

absl::Status PutMarker(const Context& context, Bucket& bucket,
                       const std::string& prefix) {
  MORTISE_RETURN_IF_ERROR(bucket.CheckKey(prefix));
  const Target marker{prefix, {{}, bucket.traits().directory_metadata}};
  return bucket.Put(context, marker, {}).status();
}

bool AsksForMarker(const WriteOptions& options) {
  return options.mode == MORTISE_WRITE_REPLACE &&
         options.metadata.size() == 1 &&
         Lower(View(options.metadata[0].name)) == "content-type" &&
         View(options.metadata[0].value) == "application/x-directory";
}

std::unique_ptr<Writer> NewMarkerWriter(Bucket& bucket, std::string prefix) {
  return std::make_unique<MarkerWriter>(bucket, std::move(prefix));
}

}  // namespace mortise::cloud
