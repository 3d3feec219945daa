// What the runner and the suites share: the things that are checked, the cases
// that check them, and what a case has at hand in its own process.

#ifndef MORTISE_CONFORMANCE_CASE_H_
#define MORTISE_CONFORMANCE_CASE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "check.h"
#include "expect.h"
#include "runner/journal.h"
#include "runner/op_table.h"

namespace mortise::conformance {

class Route;
namespace hooks {
class Keeper;
}

// One thing that is checked: a library, a store or a device.
struct Subject {
  enum Type { kLibrary, kStore, kDevice, kComposite };
  Type type = kLibrary;
  std::string label;    // What the names of its cases start with.
  std::string address;  // A file, the URI of a root, or a device's name.
  uint64_t capabilities = 0;
  // The plugins that its cases load at once. Any other waits until it is used.
  std::vector<std::string> libraries{};
  // The URI of the store's spare bucket, or empty if the user named none.
  std::string spare_bucket{};
  // Whether that bucket was there before the check. Then it is never removed.
  bool spare_existed = false;

  // An op of a vendor's own, for which a hardware device may have a kernel.
  struct OwnOp {
    std::string name;  // In full: "com.example.Swish".
    std::string library;
  };
  std::vector<OwnOp> own_ops{};
  std::string description{};  // What a device says that it is.

  // How a store is led through a relay. Null without --relay.
  const Route* route = nullptr;

  // Whether cases get a folder of their own under the root.
  bool writable() const;
};

// The name of every folder that a case works in starts with this.
inline constexpr std::string_view kFolderPrefix = "mortise-check-";

// One run of one case. It exists only in the case's process.
class Trial {
 public:
  Trial(const CheckOptions& options, const Subject& subject, std::string folder,
        const Journal& journal);

  const CheckOptions& options() const { return options_; }
  const Subject& subject() const { return subject_; }
  // The URI under which the case may write. The runner has it removed.
  const std::string& folder() const { return folder_; }
  // The URI under which a case that uses the spare bucket may write in that.
  std::string SpareFolder() const;
  std::mt19937_64& random() { return random_; }
  const Journal& journal() const { return journal_; }

  // No plugin is loaded before the first call of this.
  const Host& host();
  // Leaves the validate layer out of the host, which must not exist yet.
  void DoWithoutValidation() { validate_ = false; }
  // Cases meet the plugin's own read_at, unless the user sets the option. This
  // leaves the host's read-ahead on, and must also come before the host exists.
  void KeepReadAhead() { keeps_read_ahead_ = true; }

  // Runs the body and records how it failed, if it did.
  bool Attempt(absl::FunctionRef<void()> body);

  // Fails the case without unwinding it. Any thread.
  void Record(const Breach& breach) const;

  // Names the rule that a crash or hang breaks from now on, and perhaps what is
  // being done.
  void BlameCrashOn(Rule rule, std::string_view step = {}) const;

  // Sets a cell of the device's table of ops. The last note for it stands.
  void NoteSupport(const std::string& op, DType dtype, Support support) const;
  // Records the precision that the device declares, for the report.
  void NoteFactorBits(int bits) const;
  // These record whether the device has a compiler, and each graph that it has
  // compiled.
  void NoteCompiler(bool present) const;
  void NoteCompiled(size_t node_count) const;

  // Runs the body in a forked child and waits for it. A failure there fails the
  // case, and so does its death, unless by `expected_signal`.
  void InChild(absl::FunctionRef<void()> body, int expected_signal = 0);

  // Passes if exit() then ends the process in good order.
  [[noreturn]] void Exit() const;

 private:
  static void OnLog(void* self, int32_t level, mortise_string message);

  const CheckOptions& options_;
  const Subject& subject_;
  std::string folder_;
  const Journal& journal_;
  std::mt19937_64 random_;
  bool validate_ = true;
  bool keeps_read_ahead_ = false;
  std::optional<Host> host_;
};

// A named check of one rule, which the runner gives a process of its own.
struct Case {
  std::string name;  // Without the subject's label.
  Rule rule;         // The one that a breach is of, unless it names another.
  std::string sentence;
  std::function<void(Trial&)> run;
  std::string skip{};  // Why it cannot be run, where that is known beforehand.
  // Such cases run one at a time, since each may make and remove the bucket.
  bool uses_spare_bucket = false;
  // Set if it runs hooks. Those disturb the whole store, so it runs alone.
  std::shared_ptr<hooks::Keeper> keeper{};
};

std::vector<Case> LibraryCases();
std::vector<Case> StoreCases(const Subject& subject,
                             const CheckOptions& options);
std::vector<Case> DeviceCases(const Subject& subject,
                              const CheckOptions& options);
std::vector<Case> GraphCases();  // Those of a device's compiler.
std::vector<Case> CompositeCases();

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_CASE_H_
