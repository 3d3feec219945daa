#include "suites/outage/writing.h"

#include <algorithm>

#include "suites/fs/suite.h"
#include "suites/outage/reading.h"

namespace mortise::conformance {
namespace {

constexpr size_t kFirstPiece = 40'009;
constexpr size_t kSecondPiece = 20'011;

OutageStep WritingStep(Scene& scene, int64_t mode, bool syncs = false) {
  return [&scene, mode, syncs] {
    CheckedWriting writing(scene, mode, mode != MORTISE_WRITE_CREATE_ONLY);
    scene.Endure([&] {
      writing.Open();
      writing.Write(kFirstPiece);
      if (syncs) writing.Sync();
      writing.Write(kSecondPiece);
      writing.Commit();
    });
    writing.Check();
  };
}

}  // namespace

CheckedWriting::CheckedWriting(Scene& scene, int64_t mode, bool over_old)
    : scene_(scene), mode_(mode), name_(scene.NewName()) {
  if (!over_old) return;
  old_ = Pattern(3001, scene.trial().random()());
  old_version_ = scene.witness().Write(name_, *old_);
  if (mode == MORTISE_WRITE_IF_VERSION) {
    old_version_ = scene.witness().Stat(name_).version;
  }
  if (mode == MORTISE_WRITE_APPEND) kept_ = whole_ = *old_;
}

void CheckedWriting::Attempt(
    std::string_view call,
    absl::FunctionRef<absl::Status(const Context&)> body) {
  if (!status_.ok()) return;
  last_call_ = call;
  status_ = scene_.Call(call, body);
}

void CheckedWriting::Open() {
  FileSystem& fs = scene_.fs();
  WriteOptions options{mode_};
  if (mode_ == MORTISE_WRITE_IF_VERSION) options.version = old_version_;
  Attempt("open_writer", [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        writer_, fs.OpenWriter(context, scene_.Path(name_), options));
    return absl::OkStatus();
  });
}

void CheckedWriting::Write(size_t size) {
  if (!status_.ok()) return;
  const std::string piece = Pattern(size, scene_.trial().random()());
  whole_ += piece;
  Attempt("write", [&](const Context& context) {
    return writer_->Write(context, piece);
  });
}

void CheckedWriting::Sync() {
  Attempt("sync",
          [&](const Context& context) { return writer_->Sync(context); });
  if (!status_.ok()) return;
  // A later commit could make good what this did not store.
  ExpectPublished(FindStored(scene_, name_));
  kept_ = whole_;
  synced_ = true;
}

void CheckedWriting::Commit() {
  Attempt("commit", [&](const Context& context) {
    return writer_->Commit(context).status();
  });
}

std::string CheckedWriting::Step() const {
  return Cat(Quote(name_), " after ", last_call_, " gave ", Describe(status_));
}

void CheckedWriting::ExpectPublished(const Stored& stored) const {
  if (stored == whole_) return;
  std::string actual =
      stored && stored == old_ ? "the old file" : DescribeStored(stored);
  if (stored && stored != old_) {
    actual += Cat(", differing from offset ",
                  std::ranges::mismatch(*stored, whole_).in2 - whole_.begin());
  }
  Fail(Step(), Cat("a file of those ", whole_.size(), " bytes"), actual,
       Rule::kNoFalseSuccess);
}

void CheckedWriting::Check() {
  Release();
  const Stored stored = FindStored(scene_, name_);
  if (status_.ok()) return ExpectPublished(stored);
  CheckFailure(stored);
  const bool changed = stored != (synced_ ? kept_ : old_);
  ExpectNoFalseRefusal(status_, changed, Cat(last_call_, " ", Quote(name_)));
  if (kExists.Matches(status_) && !stored) {
    Fail(Step(), "another error", "nothing is there", Rule::kCreateOnly);
  }
  if (kChanged.Matches(status_) && !changed &&
      mode_ == MORTISE_WRITE_IF_VERSION) {
    Fail(Step(), "another error", "the file is as it was", Rule::kIfVersion);
  }
}

void CheckedWriting::CheckFailure(const Stored& stored) const {
  const std::string found = DescribeStored(stored);
  const bool atomic = scene_.claims(MORTISE_FS_ATOMIC_COMMIT);
  const bool publishing = last_call_ == "sync" || last_call_ == "commit";
  if (kept_) {
    const Rule rule = synced_ ? Rule::kSync : Rule::kAppend;
    Expect(stored && stored->starts_with(*kept_), Step(),
           Cat("it starts with the ", kept_->size(), " bytes that it had"),
           found, rule);
    // Without atomic commit, writes that were sent together may leave a gap.
    Expect(
        atomic ? whole_.starts_with(*stored) : stored->size() <= whole_.size(),
        Step(), "it has no byte twice, and none that was not written", found,
        rule);
  }
  if (!atomic) return;
  const bool as_before = stored == (kept_ ? kept_ : old_);
  Expect(as_before || (publishing && (kept_ || stored == whole_)), Step(),
         publishing ? "the file as it was, or the whole new one"
                    : "the file as it was",
         found, Rule::kAtomicCommit);
  // A caller who ends a call knows that it may have taken effect.
  const bool doubted = ReasonOf(status_) == MORTISE_REASON_OUTCOME_UNKNOWN ||
                       absl::IsCancelled(status_) ||
                       absl::IsDeadlineExceeded(status_);
  const bool refused = SaysAbsent(status_) || kExists.Matches(status_) ||
                       kChanged.Matches(status_);
  if (last_call_ == "commit" && stored == whole_ && !doubted && !refused) {
    Fail(Cat("commit ", Quote(name_)),
         "OK or the reason OUTCOME_UNKNOWN, since the file has been published",
         status_, Rule::kCommit);
  }
}

OutageStep ReplaceStep(Scene& scene) {
  return WritingStep(scene, MORTISE_WRITE_REPLACE);
}

OutageStep SyncStep(Scene& scene) {
  return WritingStep(scene, MORTISE_WRITE_REPLACE, true);
}

OutageStep AppendStep(Scene& scene) {
  return WritingStep(scene, MORTISE_WRITE_APPEND);
}

OutageStep CreateOnlyStep(Scene& scene) {
  return WritingStep(scene, MORTISE_WRITE_CREATE_ONLY);
}

OutageStep IfVersionStep(Scene& scene) {
  return WritingStep(scene, MORTISE_WRITE_IF_VERSION);
}

OutageStep LargeWriteStep(Scene& scene) {
  return [&scene] {
    CheckedWriting writing(scene, MORTISE_WRITE_REPLACE, false);
    scene.Endure([&] {
      writing.Open();
      writing.Write(kBeyondBuffers);
      writing.Commit();
    });
    writing.Check();
    if (!scene.claims(MORTISE_FS_REMOVE)) return;
    Store& witness = scene.witness();
    witness.fs().RemoveFile({}, witness.Path(writing.name())).IgnoreError();
  };
}

}  // namespace mortise::conformance
