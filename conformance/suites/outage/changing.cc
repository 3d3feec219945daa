#include "suites/outage/changing.h"

#include "suites/outage/reading.h"

namespace mortise::conformance {
namespace {

// A change whose call has failed may land while the witness reads.
constexpr int kWitnessTries = 3;

// Makes one call during the staged trouble.
absl::Status EndureCall(
    Scene& scene, std::string_view name,
    absl::FunctionRef<absl::Status(FileSystem&, const Context&)> call) {
  absl::Status status;
  scene.Endure([&] {
    FileSystem& fs = scene.fs();
    status = scene.Call(
        name, [&](const Context& context) { return call(fs, context); });
  });
  return status;
}

bool WitnessFinds(Scene& scene, const std::string& name) {
  Store& witness = scene.witness();
  const absl::Status found =
      witness.fs().Stat({}, witness.Path(name), 0).status();
  if (!absl::IsNotFound(found)) Must(found, "stat with no fault", Rule::kStat);
  return found.ok();
}

void ExpectTrueAnswer(const absl::Status& status, bool done,
                      std::string_view step, std::string_view undone) {
  Expect(done || !status.ok(), step, "an error, or the change",
         Cat("OK, but ", undone), Rule::kNoFalseSuccess);
  ExpectNoFalseRefusal(status, done, step);
}

// Renames or copies a file onto another.
OutageStep TransferStep(Scene& scene, bool renames) {
  return [&scene, renames] {
    const std::vector<SampleFile> files = scene.Files(2, 1000);
    const std::string from = scene.Path(files[0].name);
    const std::string to = scene.Path(files[1].name);
    const std::string step = renames ? "rename" : "copy";
    const absl::Status status =
        EndureCall(scene, step, [&](FileSystem& fs, const Context& context) {
          return renames ? fs.Rename(context, from, to, 0)
                         : fs.Copy(context, from, to, 0);
        });
    // In this order, a rename that lands between the two looks is no loss.
    const Stored source = FindStored(scene, files[0].name);
    const Stored target = FindStored(scene, files[1].name);
    const bool arrived = target == files[0].content;
    const std::string state =
        Cat("the source is ", DescribeStored(source), " and the target is ",
            arrived                      ? "the new file"
            : target == files[1].content ? "the old file"
                                         : DescribeStored(target));
    ExpectTrueAnswer(status, arrived && !(renames && source), step, state);
    Expect(source == files[0].content || (renames && arrived && !source), step,
           "the content is under one of the two names", state,
           renames ? Rule::kRename : Rule::kCopy);
    if (scene.claims(renames ? MORTISE_FS_ATOMIC_RENAME
                             : MORTISE_FS_ATOMIC_COMMIT)) {
      Expect(arrived || target == files[1].content, step,
             "the target is the old file or the new one", state,
             renames ? Rule::kAtomicRename : Rule::kAtomicCommit);
    }
  };
}

}  // namespace

Stored FindStored(Scene& scene, const std::string& name) {
  for (int tries = 1;; ++tries) {
    absl::StatusOr<std::string> content = scene.witness().TryRead(name);
    if (absl::IsNotFound(content.status())) return std::nullopt;
    if (content.ok() || tries == kWitnessTries) {
      return Must(std::move(content),
                  Cat("reading ", Quote(name), " with no fault"),
                  Rule::kReadBytes);
    }
  }
}

std::string DescribeStored(const Stored& stored) {
  return stored ? Cat("a file of ", stored->size(), " bytes") : "missing";
}

void ExpectNoFalseRefusal(const absl::Status& status, bool changed,
                          std::string_view step) {
  if (!changed) ExpectNoFalseAbsence(status, step);
  const bool refused =
      SaysAbsent(status) || kExists.Matches(status) || kChanged.Matches(status);
  if (!changed || !refused ||
      ReasonOf(status) == MORTISE_REASON_OUTCOME_UNKNOWN) {
    return;
  }
  Fail(step, "OK or the reason OUTCOME_UNKNOWN, since it has changed the store",
       status, Rule::kNoSideEffects);
}

OutageStep RemoveStep(Scene& scene) {
  return [&scene] {
    const std::string name = scene.Files(1, 100)[0].name;
    const absl::Status status = EndureCall(
        scene, "remove_file", [&](FileSystem& fs, const Context& context) {
          return fs.RemoveFile(context, scene.Path(name));
        });
    ExpectTrueAnswer(status, !WitnessFinds(scene, name), "remove_file",
                     "the file is still there");
  };
}

OutageStep RemoveManyStep(Scene& scene) {
  return [&scene] {
    const std::vector<SampleFile> files = scene.Files(3, 100);
    std::vector<std::string> paths;
    for (const SampleFile& file : files) paths.push_back(scene.Path(file.name));
    const std::vector<std::string_view> views(paths.begin(), paths.end());
    std::vector<mortise_code> codes(files.size(), MORTISE_UNKNOWN);
    const absl::Status status = EndureCall(
        scene, "remove_files", [&](FileSystem& fs, const Context& context) {
          return fs.RemoveFiles(context, views, codes);
        });
    for (size_t i = 0; i < files.size(); ++i) {
      const absl::Status own =
          status.ok() ? status : Error(codes[i], "the code of this path");
      ExpectTrueAnswer(own, !WitnessFinds(scene, files[i].name),
                       Cat(Quote(files[i].name), " in remove_files"),
                       "the file is still there");
    }
  };
}

OutageStep RenameStep(Scene& scene) { return TransferStep(scene, true); }
OutageStep CopyStep(Scene& scene) { return TransferStep(scene, false); }

OutageStep DirectoryStep(Scene& scene) {
  return [&scene] {
    const std::string made = scene.NewName();
    const std::string removed = scene.NewName();
    scene.witness().Create({{removed, kDirectory}});
    absl::Status making;
    std::optional<absl::Status> removing;
    scene.Endure([&] {
      FileSystem& fs = scene.fs();
      making = scene.Call("make_directory", [&](const Context& context) {
        return fs.MakeDirectory(context, scene.Path(made));
      });
      if (!making.ok()) return;
      removing = scene.Call("remove_directory", [&](const Context& context) {
        return fs.RemoveDirectory(context, scene.Path(removed));
      });
    });
    ExpectTrueAnswer(making, WitnessFinds(scene, made), "make_directory",
                     "the directory is not there");
    if (!removing) return;
    ExpectTrueAnswer(*removing, !WitnessFinds(scene, removed),
                     "remove_directory", "the directory is still there");
  };
}

}  // namespace mortise::conformance
