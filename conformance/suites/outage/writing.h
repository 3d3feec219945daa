// Steps that write a file. A writer that meets a fault may fail, but what it
// has answered must agree with what the witness then finds.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_WRITING_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_WRITING_H_

#include "suites/outage/changing.h"

namespace mortise::conformance {

OutageStep ReplaceStep(Scene& scene);
OutageStep SyncStep(Scene& scene);
OutageStep AppendStep(Scene& scene);
OutageStep CreateOnlyStep(Scene& scene);
OutageStep IfVersionStep(Scene& scene);
OutageStep LargeWriteStep(Scene& scene);

// One writer of a file with a new name, and what it has answered. Once a call
// has failed, the later ones do nothing.
class CheckedWriting {
 public:
  // With `over_old`, the witness first makes a file of that name.
  CheckedWriting(Scene& scene, int64_t mode, bool over_old);

  const std::string& name() const { return name_; }
  const absl::Status& status() const { return status_; }

  void Open();
  void Write(size_t size);
  void Sync();
  void Commit();
  void Release() { writer_.reset(); }

  // Releases the writer, and compares its answers with what is stored.
  void Check();

 private:
  void Attempt(std::string_view call,
               absl::FunctionRef<absl::Status(const Context&)> body);
  void ExpectPublished(const Stored& stored) const;
  void CheckFailure(const Stored& stored) const;
  std::string Step() const;

  Scene& scene_;
  const int64_t mode_;
  const std::string name_;
  Stored old_;
  std::string old_version_;
  std::unique_ptr<Writer> writer_;
  std::string whole_;  // What a commit now would have the file hold.
  // What it must start with, since it was synced or is being appended to.
  Stored kept_;
  bool synced_ = false;
  std::string last_call_;
  absl::Status status_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_WRITING_H_
