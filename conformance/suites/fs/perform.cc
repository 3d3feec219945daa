// The half of model.h that calls the plugin.

#include <algorithm>

#include "suites/fs/attributes.h"
#include "suites/fs/model.h"

namespace mortise::conformance {
namespace {

std::string NameOf(const std::string& path) {
  return path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

absl::Status Look(Store& store, const Step& step, const Tree& tree,
                  const Context& context) {
  const Tree whole = WithAncestors(tree);
  const auto known = whole.find(NameOf(step.path));
  const bool file = known != whole.end() && known->second;
  const bool directory = known != whole.end() && !known->second;
  if (step.verb->action == Action::kStat) {
    MORTISE_ASSIGN_OR_RETURN(
        const FileInfo info,
        store.fs().Stat(context, store.Path(step.path), step.verb->mode));
    if (file || directory) {
      ExpectNumber(static_cast<int>(info.kind),
                   file ? MORTISE_KIND_FILE : MORTISE_KIND_DIRECTORY,
                   Cat("the kind from ", step.Text()), Rule::kStat);
    }
  } else if (step.verb->action == Action::kRead) {
    MORTISE_ASSIGN_OR_RETURN(const std::string content,
                             store.TryRead(step.path, context));
    if (file) {
      ExpectBytes(content, known->second.value_or(""), step.Text(),
                  Rule::kReadBytes);
    }
  } else {
    MORTISE_ASSIGN_OR_RETURN(
        const std::vector<Entry> entries,
        store.TryList(step.path, step.verb->mode, context));
    if (directory) ExpectListing(entries, tree, known->first, step.verb->mode);
  }
  return absl::OkStatus();
}

// Gives the version of the step's file. If there is no such file it gives
// another's, which is at least of a form that the store knows.
std::string VersionToExpect(Store& store, const Step& step, const Tree& tree) {
  auto file = tree.find(step.path);
  if (file == tree.end() || !file->second) {
    file = std::find_if(tree.begin(), tree.end(), [](const auto& entry) {
      return entry.second.has_value();
    });
  }
  const std::string version =
      file == tree.end() ? "" : store.Stat(file->first).version;
  return version.empty() ? "1" : version;
}

absl::Status Write(Store& store, const Step& step, const Tree& tree,
                   const Context& context) {
  const int64_t mode = step.verb->mode;
  const std::string version = mode == MORTISE_WRITE_IF_VERSION
                                  ? VersionToExpect(store, step, tree)
                                  : "";
  return store.TryWrite(step.path, step.content, {mode, version}, context)
      .status();
}

absl::Status RemoveAsMany(Store& store, const Step& step,
                          const Context& context) {
  const std::string path = store.Path(step.path);
  const std::string_view paths[] = {path};
  mortise_code codes[] = {-1};
  absl::Status status = store.fs().RemoveFiles(context, paths, codes);
  if (store.claims(MORTISE_FS_REMOVE_MANY)) {
    ExpectNumber(codes[0], CodeOf(status), Cat("codes[0] of ", step.Text()),
                 Rule::kRemoveMany);
  }
  return status;
}

// After a clash, all that can be checked is that the files which the step did
// not name are as they were.
void ExpectOthersIntact(Store& store, const Step& step, const Tree& tree) {
  for (const auto& [name, content] : tree) {
    if (!content || name == step.path) continue;
    ExpectBytes(store.Read(name), *content,
                Cat(Quote(name), " after ", step.Text()), Rule::kNoSideEffects);
  }
}

}  // namespace

absl::Status Perform(Store& store, const Step& step, const Tree& tree,
                     const Context& context) {
  const std::string path = store.Path(step.path);
  FileSystem& fs = store.fs();
  switch (step.verb->action) {
    case Action::kWrite:
      return Write(store, step, tree, context);
    case Action::kMakeDirectory:
      return fs.MakeDirectory(context, path);
    case Action::kMakeDirectoryWith:
      return fs.MakeDirectoryWith(context, path, SampleForDirectory(store, 0));
    case Action::kMakeLink:
      return fs.MakeLink(context, path, step.content, {}, step.verb->mode);
    case Action::kSetAttributes:
      return fs.SetAttributes(context, path, SampleForDirectory(store, 1),
                              step.verb->mode);
    case Action::kRemoveDirectory:
      return fs.RemoveDirectory(context, path);
    case Action::kRemove:
      return fs.RemoveFile(context, path);
    case Action::kRemoveMany:
      return RemoveAsMany(store, step, context);
    case Action::kRename:
      return fs.Rename(context, path, store.Path(step.target), step.verb->mode);
    case Action::kCopy:
      return fs.Copy(context, path, store.Path(step.target), step.verb->mode);
    case Action::kCopyByTicket:
      return store.TryCopyByTicket(store, step.path, step.target,
                                   step.verb->mode, context);
    default:
      return Look(store, step, tree, context);
  }
}

absl::Status PerformAsPredicted(Store& store, const Step& step,
                                const Tree& tree,
                                const Prediction& prediction) {
  absl::Status status = Perform(store, step, tree);
  if (!prediction.Allows(status)) {
    Fail(step.Text(), prediction.Text(), status,
         prediction.may_succeed ? step.verb->rule : prediction.refusal_rule);
  }
  return status;
}

void CheckStep(Store& store, const Step& step, Tree& tree) {
  Prediction prediction = Predict(tree, step, store.capabilities());
  const absl::Status status = PerformAsPredicted(store, step, tree, prediction);
  if (status.ok() && prediction.clash) {
    return ExpectOthersIntact(store, step, tree);
  }
  if (status.ok()) tree = std::move(prediction.after);
  std::vector<std::string> touched = {NameOf(step.path)};
  if (step.verb->takes_target()) touched.push_back(NameOf(step.target));
  store.ExpectTree(tree, step.Text(), touched,
                   status.ok() ? step.verb->rule : Rule::kNoSideEffects);
}

}  // namespace mortise::conformance
