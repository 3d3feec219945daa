// What an outage case has at hand: an instance whose connections pass through a
// relay of the case's own, and a witness, which is an instance of the same
// store that meets no fault.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_SCENE_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_SCENE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "suites/fs/store.h"
#include "suites/outage/watch.h"

namespace mortise::conformance {

struct SampleFile {
  std::string name;
  std::string content;
};

// A fault, and what ends the calls that meet it.
struct Trouble {
  Fault fault{};
  Limit limit{};
  std::string description = "nothing fails";
};

// What happened from the arming of a trouble until it was lifted.
struct Passage {
  bool struck = false;
  std::vector<Turn> turns{};
  std::vector<std::string> calls{};  // For each turn, the call that made it.
  Millis longest_call{};
  // The last call, what it returned, and the state of its context then.
  std::string last_call{};
  absl::Status status{};
  mortise_code ended = MORTISE_OK;
};

// Only CallWith, fs and Path are for more than one thread.
class Scene {
 public:
  // The process must have one thread, and the witness must not have been used.
  explicit Scene(Store& witness);

  Store& witness() const { return witness_; }
  Trial& trial() const { return witness_.trial(); }
  bool claims(uint64_t bits) const { return witness_.claims(bits); }
  bool writable() const { return trial().subject().writable(); }
  Relay& relay() { return relay_; }
  // How long a store may take to work again.
  Millis patience() const;

  // The instance that meets the faults. It is made if there is none.
  FileSystem& fs();
  absl::Status Create(const Context& context);
  void ReleaseInstance() { fs_.reset(); }
  // From now on each trouble meets a new instance, which has nothing cached.
  void RenewInstanceEachTime() { renews_ = true; }
  // What that instance is given for a name.
  std::string Path(std::string_view name) const;

  // Files with distinct content: new ones of about that size, or else the
  // largest of --expect, which may then repeat.
  std::vector<SampleFile> Files(int count, size_t size);
  // The content of --expect, for a store that cannot be written.
  const Tree& Sample();
  // A name that has not been used. All have the same length.
  std::string NewName();

  // Sets the trouble for the next Endure.
  void Stage(Trouble trouble);
  // Arms the relay, runs the body, and lifts the fault. Handles are to outlive
  // the body, since releasing one during a fault may take long.
  void Endure(absl::FunctionRef<void()> body);
  const Passage& passage() const { return passage_; }

  // Makes one call, whose body takes a Context and gives a Status or a
  // StatusOr. If it overruns that context, the case fails and its process ends.
  template <typename Body>
  auto Call(std::string_view name, Body body) {
    std::optional<decltype(body(Context()))> result;
    Perform(name, [&](const Context& context) {
      return StatusIn(result.emplace(body(context)));
    });
    return *std::move(result);
  }
  // The same under a limit of its own. Gives the state of the call's context.
  mortise_code CallWith(const Limit& limit, std::string_view name,
                        absl::FunctionRef<absl::Status(const Context&)> body);

  // Repeats the attempt until it works, and fails the case if it never does.
  // Each connection that a fault has cut may cost one attempt.
  void Eventually(std::string_view step,
                  absl::FunctionRef<absl::Status()> attempt,
                  Rule rule = Rule::kRecovers);

  // Runs the case, and adds the fault that was staged last to its failure.
  void Run(absl::FunctionRef<void()> body);
  // Fails the case under no rule, since it could not check what it is about.
  [[noreturn]] void FailToCheck(std::string_view step,
                                std::string_view expected,
                                std::string_view actual);
  void RequireTraffic();

 private:
  static absl::Status StatusIn(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status StatusIn(const absl::StatusOr<T>& result) {
    return result.status();
  }

  void AwaitQuiet();
  void Perform(std::string_view name,
               absl::FunctionRef<absl::Status(const Context&)> body);
  std::string WithTrouble(std::string_view step) const;
  [[noreturn]] void FailForOverrun(const std::string& call, mortise_code ended);

  Store& witness_;
  Relay relay_;
  const CheckOptions options_;  // They lead through `relay_`.
  const std::string address_;
  const std::string folder_;  // The path that names are relative to.
  Trial troubled_;
  std::unique_ptr<FileSystem> fs_;
  bool renews_ = false;
  std::optional<Tree> sample_;
  int names_ = 0;
  int waits_in_vain_ = 0;  // Those of AwaitQuiet.
  Trouble trouble_;
  bool enduring_ = false;
  Passage passage_;
  Watch watch_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_SCENE_H_
