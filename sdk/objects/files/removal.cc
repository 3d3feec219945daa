#include "files/removal.h"

#include <list>

#include "files/download.h"
#include "files/publish.h"

namespace mortise::objects {
namespace {

constexpr size_t kBatchesInFlight = 8;
// For a store that has no batches.
constexpr size_t kSinglesInFlight = 32;
constexpr size_t kMostNamed = 10;

absl::Status GoneIsOk(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// Keys that are removed by one request, and their places among all.
struct Batch {
  std::vector<size_t> places;
  std::vector<std::string> keys;
  std::vector<absl::Status> results;
  std::optional<Call> call;
};

class Remover {
 public:
  Remover(Bucket& bucket, std::span<const absl::StatusOr<std::string>> keys)
      : bucket_(bucket), keys_(keys), results_(keys.size()) {}

  std::vector<absl::Status> Run(const Context& context) && {
    for (size_t i = 0; i < keys_.size(); ++i) {
      results_[i] = keys_[i].status();
      if (!keys_[i].ok()) continue;
      // XML cannot hold most control characters.
      if (!has_batches() || HasControlCharacter(*keys_[i])) {
        singles_.push_back(i);
        continue;
      }
      if (waiting_.empty() ||
          waiting_.back().keys.size() == bucket_.traits().removals_at_once) {
        waiting_.emplace_back();
      }
      waiting_.back().places.push_back(i);
      waiting_.back().keys.push_back(*keys_[i]);
    }
    Drain(context);
    // Each of these has a back-off of its own.
    for (const size_t i : std::exchange(singles_, {})) {
      waiting_.push_back({{i}, {}, {}, {}});
    }
    Drain(context);
    return std::move(results_);
  }

 private:
  bool has_batches() const { return bucket_.traits().removals_at_once > 0; }

  void Drain(const Context& context) {
    const size_t width = has_batches() ? kBatchesInFlight : kSinglesInFlight;
    for (; !waiting_.empty(); waiting_.pop_front()) {
      auto batch = waiting_.begin();
      for (size_t i = 0; i < width && batch != waiting_.end(); ++i) {
        Start(context, *batch++);
      }
      Finish(context, waiting_.front());
    }
  }

  void Start(const Context& context, Batch& batch) {
    if (!batch.call) {
      batch.results.resize(batch.places.size());
      batch.call.emplace(batch.keys.empty()
                             ? bucket_.Remove({*keys_[batch.places[0]]})
                             : bucket_.RemoveMany(batch.keys, batch.results));
    }
    batch.call->Poll(context);
  }

  void Finish(const Context& context, Batch& batch) {
    const absl::Status status = batch.call->Wait(context);
    const bool single = batch.keys.empty();
    for (size_t i = 0; i < batch.places.size(); ++i) {
      const absl::Status& result = status.ok() ? batch.results[i] : status;
      // Of a batch, NOT_FOUND is about the bucket.
      const bool gone = absl::IsNotFound(result) && (single || status.ok());
      results_[batch.places[i]] = gone ? absl::OkStatus() : result;
      // Not every store that speaks a protocol has its batches.
      if (!single && (status.ok() ? absl::IsUnavailable(result)
                                  : absl::IsUnimplemented(result))) {
        singles_.push_back(batch.places[i]);
      }
    }
  }

  Bucket& bucket_;
  std::span<const absl::StatusOr<std::string>> keys_;
  std::vector<absl::Status> results_;
  std::list<Batch> waiting_;
  std::vector<size_t> singles_;
};

}  // namespace

absl::Status RemoveObject(const Context& context, Bucket& bucket,
                          std::string_view key) {
  return GoneIsOk(bucket.Remove({Cat(key)}).Wait(context));
}

absl::Status RemoveIfUnchanged(const Context& context, Bucket& bucket,
                               std::string_view key, const FileInfo& seen) {
  if (Claims(bucket, MORTISE_FS_IF_VERSION))
    return GoneIsOk(bucket.Remove({Cat(key), seen.version}).Wait(context));
  const auto now = StatObject(context, bucket, key);
  if (now.ok()) {
    const RemoteFile file{SourceOf(bucket), Cat(key), seen};
    MORTISE_RETURN_IF_ERROR(file.CheckUnchanged(now->file));
  } else if (!IsForbidden(now.status())) {
    return GoneIsOk(now.status());
  }
  return RemoveObject(context, bucket, key);
}

absl::Status RemoveObjects(const Context& context, Bucket& bucket,
                           std::span<const absl::StatusOr<std::string>> keys,
                           std::span<mortise_code> codes) {
  const std::vector<absl::Status> results = Remover(bucket, keys).Run(context);
  absl::Status first;
  std::string others;
  size_t failures = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    codes[i] = CodeOf(results[i]);
    if (results[i].ok()) continue;
    first.Update(results[i]);
    if (++failures > 1 && failures <= kMostNamed && keys[i].ok()) {
      others += Cat(others.empty() ? "; nor were " : ", ", Quote(*keys[i]));
    }
  }
  if (failures > kMostNamed)
    others += Cat(" and ", failures - kMostNamed, " more");
  return WithMessage(
      first, Cat(first.message(), others, others.empty() ? "" : " removed"));
}

}  // namespace mortise::objects
