#include "runner/probe.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "mortise/composite.h"
#include "mortise/host/uri.h"
#include "mortise/ops.h"
#include "suites/device/vendor_op.h"

namespace mortise::conformance {
namespace {

constexpr std::string_view kFileOrigin = "file://";

// Empty for a local path.
std::string SchemeOf(std::string_view uri) {
  const Uri parts = ParseUri(uri);
  if (parts.origin.empty()) return "";
  return absl::AsciiStrToLower(std::string(parts.scheme));
}

std::span<const mortise_offer> OffersOf(const LoadedPlugin& plugin) {
  return {plugin.descriptor->offers, plugin.descriptor->offer_count};
}

bool SameFile(std::string_view a, std::string_view b) {
  std::error_code unreadable;
  return std::filesystem::equivalent(a, b, unreadable);
}

// An error that is no breach of the contract ends the run.
template <typename T>
T Needed(absl::StatusOr<T> result, std::string_view step, int exit_status = 1) {
  if (!result.ok() && !RuleNamedIn(MessageOf(result.status()))) {
    throw RunError{exit_status, Cat(step, ": ", result.status().message())};
  }
  return Must(std::move(result), step);
}

// Runs in the probe's process, and notes what it finds.
class Survey {
 public:
  Survey(const CheckOptions& options, const Journal& journal)
      : options_(options), journal_(journal), host_(LoadPlugins(options)) {}

  void Run() {
    NotePlugins(host_, journal_);
    NotePublicOptions();
    for (const std::string& scheme : options_.schemes) {
      AddStore(absl::AsciiStrToLower(scheme));
    }
    for (const std::string& device : options_.devices) AddDevice(device);
    if (options_.schemes.empty() && options_.devices.empty()) {
      for (const std::string& root : options_.roots) AddStore(SchemeOf(root));
      if (options_.roots.empty()) AddOffersOfFiles();
    }
    for (const std::string& root : options_.roots) {
      if (!used_roots_.contains(root)) {
        throw RunError{2, Cat("--root=", root,
                              " goes with no --scheme, or "
                              "with one that has a root already")};
      }
    }
    for (const std::string& bucket : options_.spare_buckets) {
      if (!used_spares_.contains(bucket)) {
        throw RunError{2, Cat("--spare-bucket=", bucket,
                              " goes with no store that is checked, or with "
                              "one that has a spare bucket already")};
      }
    }
  }

 private:
  // Each file is first loaded by itself, to tell its faults from a bad option.
  static Host LoadPlugins(const CheckOptions& options) {
    for (const std::string& file : options.setup.dsos) {
      const absl::Status loaded =
          Needed(Host::Create(), "creating a host")
              .Load(file, options.setup.isolate ? MORTISE_LOAD_ISOLATED : 0);
      if (absl::IsNotFound(loaded)) throw RunError{1, Cat(loaded.message())};
      Must(loaded, "loading the plugin");
    }
    return Needed(SetUpHost(options.setup), "setting up the host", 2);
  }

  void NotePublicOptions() const {
    std::map<std::string, bool> secret;
    const auto add = [&](const mortise_option* options, uint64_t count) {
      for (const mortise_option& option : std::span(options, count)) {
        secret[Cat(View(option.name))] |=
            (option.flags & MORTISE_OPTION_SECRET) != 0;
      }
    };
    uint64_t count = 0;
    const mortise_option* of_host = mortise_host_options(&count);
    add(of_host, count);
    for (const LoadedPlugin& plugin : host_.Plugins()) {
      for (const mortise_offer& offer : OffersOf(plugin)) {
        add(offer.options, offer.option_count);
      }
    }
    for (const auto& [name, is_secret] : secret) {
      if (!is_secret) journal_.Add(Note::kPublic, {name});
    }
  }

  bool IsNamedByDso(const LoadedPlugin& plugin) const {
    return std::ranges::any_of(options_.setup.dsos, [&](const auto& file) {
      return SameFile(file, plugin.path);
    });
  }

  void AddOffersOfFiles() {
    for (const LoadedPlugin& plugin : host_.Plugins()) {
      if (!IsNamedByDso(plugin)) continue;
      for (const mortise_offer& offer : OffersOf(plugin)) {
        const std::string_view id = View(offer.interface_id);
        if (id == MORTISE_FS_INTERFACE) AddStore(Cat(View(offer.name)));
        if (id == MORTISE_DEVICE_INTERFACE ||
            id == MORTISE_COMPOSITE_INTERFACE) {
          AddDevice(Cat(View(offer.name)));
        }
      }
    }
  }

  // Adds the library that makes the offer, if one does.
  bool AddLibraryOf(std::string_view interface_id, std::string_view name) {
    for (const LoadedPlugin& plugin : host_.Plugins()) {
      for (const mortise_offer& offer : OffersOf(plugin)) {
        if (View(offer.interface_id) == interface_id &&
            View(offer.name) == name) {
          Add({Subject::kLibrary, "", Cat(plugin.path)});
          return true;
        }
      }
    }
    return false;
  }

  // A local root serves both "file" and the empty scheme.
  std::string RootFor(const std::string& scheme) {
    const auto served = [](const std::string& name) {
      return name.empty() ? "file" : name;
    };
    for (const std::string& root : options_.roots) {
      if (served(SchemeOf(root)) == served(scheme)) {
        used_roots_.insert(root);
        return root;
      }
    }
    return "";
  }

  void AddStore(const std::string& scheme) {
    const bool local = scheme.empty() || scheme == "file";
    std::string root = RootFor(scheme);
    const std::string uri = !root.empty() ? root
                            : local       ? "/"
                                          : scheme + ":///";
    AddLibraryOf(MORTISE_FS_INTERFACE, local ? "file" : scheme);
    const std::unique_ptr<FileSystem> fs =
        Needed(host_.CreateFileSystem({}, uri), Cat("opening ", Quote(uri)));
    const uint64_t claimed = fs->capabilities();
    if (!root.empty()) {
      if (claimed & MORTISE_FS_REAL_DIRECTORIES) CheckRoot(*fs, root);
    } else if (local) {
      root = scheme.empty() ? "" : kFileOrigin;
    } else if ((claimed & MORTISE_FS_WRITE) && IsShared(uri, claimed)) {
      throw RunError{2, Cat("what is written to ", scheme,
                            ":// outlasts the check, so say where it may work: "
                            "--root=",
                            scheme, "://AUTHORITY/FOLDER")};
    } else {
      root = uri;
    }
    Subject subject{Subject::kStore, scheme.empty() ? "local" : scheme, root,
                    claimed};
    FindSpareBucket(subject);
    Add(subject);
  }

  void FindSpareBucket(Subject& subject) {
    const auto found = std::ranges::find(options_.spare_buckets,
                                         SchemeOf(subject.address), SchemeOf);
    if (found == options_.spare_buckets.end()) return;
    const std::string step = Cat("--spare-bucket=", *found);
    const Uri spare = ParseUri(*found);
    if (spare.authority.empty() || spare.path != "/") {
      throw RunError{2, Cat(step, ": write it as SCHEME://BUCKET")};
    }
    if (absl::EqualsIgnoreCase(Cat(spare.authority),
                               Cat(ParseUri(subject.address).authority))) {
      throw RunError{2, Cat(step, ": the root is in that bucket")};
    }
    used_spares_.insert(*found);
    subject.spare_bucket = *found;
    // Where no listing can tell, the safe answer is that the bucket exists.
    subject.spare_existed = true;
    if (!(subject.capabilities & MORTISE_FS_LIST)) return;
    const auto fs = Needed(host_.CreateFileSystem({}, *found), step);
    const auto cursor = fs->OpenCursor({}, "/", 0);
    auto first_entries = cursor.ok() ? (*cursor)->Next({}) : cursor.status();
    subject.spare_existed = !absl::IsNotFound(first_entries.status());
    if (subject.spare_existed) Needed(std::move(first_entries), step);
  }

  // Under the metadata cache a store stops claiming `shared`, though what is
  // written to it lasts as before.
  bool IsShared(const std::string& uri, uint64_t claimed) const {
    HostSetup setup = options_.setup;
    const size_t dropped =
        std::erase_if(setup.options, [](const OptionFlag& option) {
          return option.name == "metadata_age_ms";
        });
    if (dropped == 0) return claimed & MORTISE_FS_SHARED;
    const Host plain = Needed(SetUpHost(setup), "setting up the host");
    return Needed(plain.Capabilities({}, uri), Cat("opening ", Quote(uri))) &
           MORTISE_FS_SHARED;
  }

  static void CheckRoot(FileSystem& fs, const std::string& root) {
    const std::string step = Cat("--root=", root);
    if (Needed(fs.Stat({}, ParseUri(root).path, 0), step).kind !=
        Kind::kDirectory) {
      throw RunError{1, Cat(step, ": not a directory")};
    }
  }

  // A composite device on two CPUs, or on one if it takes only one.
  std::string OnCpus(const std::string& type) const {
    const std::string two = type + "(cpu:0,cpu:1)";
    const std::string one = type + "(cpu:0)";
    const bool refused =
        absl::IsInvalidArgument(host_.OpenPlace({}, two).status());
    return refused && host_.OpenPlace({}, one).ok() ? one : two;
  }

  void AddDevice(std::string name) {
    const std::string type = name.substr(0, name.find_first_of(":("));
    const bool composite = AddLibraryOf(MORTISE_COMPOSITE_INTERFACE, type);
    if (!composite) AddLibraryOf(MORTISE_DEVICE_INTERFACE, type);
    if (name == type) name = composite ? OnCpus(type) : type + ":0";
    const Place place =
        Needed(host_.OpenPlace({}, name), Cat("opening ", name));
    name = place.name();
    Add({composite ? Subject::kComposite : Subject::kDevice, name, name});
    journal_.Add(Note::kDescribed, {name, Cat(place.description())});
    if (!composite) AddOwnOps(name, type);
  }

  // Notes the ops that the device's plugin defines, and those of --dso.
  void AddOwnOps(const std::string& device, const std::string& type) const {
    for (const LoadedPlugin& plugin : host_.Plugins()) {
      bool has_ops = false;
      bool has_device = false;
      for (const mortise_offer& offer : OffersOf(plugin)) {
        const std::string_view id = View(offer.interface_id);
        has_ops |= id == MORTISE_OPS_INTERFACE;
        has_device |=
            id == MORTISE_DEVICE_INTERFACE && View(offer.name) == type;
      }
      if (!has_ops || !(has_device || IsNamedByDso(plugin))) continue;
      const std::string library(plugin.path);
      for (const VendorOp& op : ReadVendorOps(library)) {
        journal_.Add(Note::kOwnOp, {device, op.standard.name, library});
      }
    }
  }

  // The plugins that a subject's address or the scope of an option names.
  std::vector<std::string> LibrariesFor(const Subject& subject) const {
    const bool local = subject.type == Subject::kStore &&
                       ParseUri(subject.address).origin.empty();
    std::string text = Cat(local ? "file:" : "", subject.address);
    for (const OptionFlag& option : options_.setup.options) {
      text += Cat(":", option.scope);
    }
    const std::set<std::string> words =
        absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(":/(,"));
    std::vector<std::string> libraries;
    for (const LoadedPlugin& plugin : host_.Plugins()) {
      const std::span<const mortise_offer> offers = OffersOf(plugin);
      if (std::any_of(offers.begin(), offers.end(), [&](const auto& offer) {
            return words.contains(Cat(View(offer.name)));
          })) {
        libraries.emplace_back(plugin.path);
      }
    }
    return libraries;
  }

  void Add(const Subject& subject) const {
    std::vector<std::string> fields = LibrariesFor(subject);
    fields.insert(fields.begin(),
                  {Cat(subject.type), subject.label, subject.address,
                   Cat(subject.capabilities), subject.spare_bucket,
                   subject.spare_existed ? "existed" : ""});
    journal_.Add(Note::kSubject, fields);
  }

  const CheckOptions& options_;
  const Journal& journal_;
  Host host_;
  std::set<std::string> used_roots_;
  std::set<std::string> used_spares_;
};

// Adds each subject once, under a label of its own.
void AddSubject(Subject subject, std::vector<Subject>& subjects) {
  const bool library = subject.type == Subject::kLibrary;
  if (library) subject.label = BaseName(subject.address);
  for (const Subject& other : subjects) {
    if (other.type == subject.type &&
        (library ? SameFile(other.address, subject.address)
                 : other.label == subject.label)) {
      return;
    }
    if (other.label == subject.label) subject.label += "+";
  }
  subjects.push_back(std::move(subject));
}

// Adds each op once, though its device may have been named twice.
void AddOwnOp(const std::string& device, const Subject::OwnOp& op,
              std::vector<Subject>& subjects) {
  for (Subject& subject : subjects) {
    if (subject.type == Subject::kDevice && subject.address == device &&
        !std::ranges::count(subject.own_ops, op.name, &Subject::OwnOp::name)) {
      subject.own_ops.push_back(op);
    }
  }
}

}  // namespace

bool NeedsTemporaryRoot(const Subject& subject) {
  return subject.type == Subject::kStore &&
         (subject.address.empty() || subject.address == kFileOrigin);
}

Findings Probe(const CheckOptions& options, Processes& processes) {
  Ending ending;
  processes.Start(
      [&](const Journal& journal) {
        const Subject none;
        try {
          Trial(options, none, "", journal).Attempt([&] {
            Survey(options, journal).Run();
          });
        } catch (const RunError& error) {
          journal.Add(Note::kError, {Cat(error.exit_status), error.message});
        }
        journal.Add(Note::kPassed);
      },
      [&](const Ending& ended) { ending = ended; });
  processes.Wait();

  Findings findings;
  Result result{"setup", "setup/load",
                "The plugins load, and an instance of each can be made."};
  Judge(ending, Rule::kDescriptor, result);
  if (result.bad()) findings.failure = result;
  for (const std::string& file : options.setup.dsos) {
    AddSubject({Subject::kLibrary, "", file}, findings.subjects);
  }
  for (const Note& note : ending.notes) {
    const std::vector<std::string>& fields = note.fields;
    if (note.kind == Note::kError) {
      throw RunError{std::stoi(fields[0]), fields[1]};
    }
    if (note.kind == Note::kPublic) findings.public_options.insert(fields[0]);
    if (note.kind == Note::kDescribed) {
      for (Subject& subject : findings.subjects) {
        if (subject.address == fields[0]) subject.description = fields[1];
      }
    }
    if (note.kind == Note::kOwnOp) {
      AddOwnOp(fields[0], {fields[1], fields[2]}, findings.subjects);
    }
    if (note.kind == Note::kSubject && !result.bad()) {
      AddSubject({static_cast<Subject::Type>(std::stoi(fields[0])),
                  fields[1],
                  fields[2],
                  std::stoull(fields[3]),
                  {fields.begin() + 6, fields.end()},
                  fields[4],
                  !fields[5].empty()},
                 findings.subjects);
    }
  }
  findings.plugins = ReadPlugins(ending.notes, findings.subjects);
  return findings;
}

}  // namespace mortise::conformance
