// Making an object by composing temporary ones.
//
// A temporary object that is removed in the ordinary way stays billed under
// soft delete or versioning, and costs a fee in a cold class. One that a
// compose request removes (deleteSourceObjects) is gone for good and for free,
// so that is how they go wherever it can be done.

#include <deque>

#include "bucket.h"
#include "crc32c.h"
#include "formats/digest.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

constexpr size_t kMostSources = 32;
// How many requests to compose or to remove are under way together.
constexpr size_t kAtOnce = 64;

// An object that goes into a composition. The generation is empty until known.
struct Component {
  std::string key;
  std::string generation{};
};
using Components = std::vector<const Component*>;

class Composite final : public Upload {
 public:
  Composite(GcsBucket& bucket, Target target, const Scratch& scratch)
      : bucket_(bucket),
        target_(std::move(target)),
        scratch_(scratch),
        prefix_(Cat(bucket.settings().temporary_prefix, NewToken(), "/")) {}

  bool parts_linger() const override { return true; }

  absl::StatusOr<uint64_t> Keep(const Context& context,
                                const ObjectInfo& base) override {
    // A writer knows the version that it made, and not its checksum.
    ObjectInfo found = base;
    if (found.checksum.empty()) {
      const absl::Status status =
          bucket_.Stat({target_.key}, found).Wait(context);
      if (!absl::IsNotFound(status)) MORTISE_RETURN_IF_ERROR(status);
      if (!status.ok() || found.file.version != base.file.version)
        return VersionChanged();
    }
    MORTISE_ASSIGN_OR_RETURN(crc_, Crc32c::After(found.checksum));
    Fields& headers = target_.attributes.headers;
    for (const std::string_view name : {kStorageClass, kKmsKey}) {
      const std::string_view value = ValueOf(found.attributes.headers, name);
      if (ValueOf(headers, name).empty() && !value.empty())
        headers.emplace_back(name, value);
    }
    base_ = std::move(found);
    return base.file.size;
  }

  Call Send(Body body, bool) override {
    if (absl::Status status = crc_.Add(body); !status.ok()) return Call(status);
    Component& piece = NewTemporary();
    parts_.push_back(&piece);
    return bucket_.Insert(TargetFor(piece), body, false, piece.generation);
  }

  absl::StatusOr<std::string> Complete(const Context& context) override {
    Components level = parts_;
    // The old object is never among the sources that a request removes, since
    // that would deny it the protection of soft delete and versioning.
    const bool in_place = base_ && !NeedsRewrite() && !RemovalIsBilled();
    if (base_ && !in_place) {
      MORTISE_ASSIGN_OR_RETURN(const Component* copy, CopyBase(context));
      level.insert(level.begin(), copy);
    }
    while (level.size() + in_place > kMostSources) {
      MORTISE_ASSIGN_OR_RETURN(level, JoinInGroups(context, level));
    }
    // The target's condition pins it.
    const Component old{target_.key};
    if (in_place) level.insert(level.begin(), &old);
    const std::string checksum = crc_.Finish();
    Request request = Compose(target_, level, checksum, !in_place);
    request.publishes = true;
    MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                             bucket_.Fetch(context, std::move(request)));
    composed_ = true;
    MORTISE_ASSIGN_OR_RETURN(const Json resource, JsonOf(reply));
    std::string version;
    MORTISE_RETURN_IF_ERROR(Confirm(resource, checksum, version));
    return version;
  }

  // After success there is as a rule nothing left, but an emulator may have
  // ignored the request to remove the sources.
  absl::Status CleanUp(const Context& context) override {
    if (!composed_ && (scratch_.versioned || !scratch_.known))
      RemoveGenerations(context);
    std::vector<std::string> keys;
    for (const Component& each : temporaries_) keys.push_back(each.key);
    absl::Status first_failure;
    for (const std::string& key : RemoveInBatches(context, keys))
      first_failure.Update(RemoveObject(context, bucket_, key));
    return first_failure;
  }

 private:
  // Gives the keys that are not known to have gone.
  std::vector<std::string> RemoveInBatches(
      const Context& context, const std::vector<std::string>& keys) {
    if (keys.size() == 1) return keys;
    constexpr size_t kBatchesAtOnce = 8;
    const size_t step = bucket_.traits().removals_at_once;
    // A batch that fails as a whole leaves its results as they are.
    std::vector<absl::Status> results(keys.size(), absl::UnknownError(""));
    Calls calls;
    for (size_t at = 0; at < keys.size(); at += step) {
      const size_t count = std::min(step, keys.size() - at);
      calls
          .Add(context,
               bucket_.RemoveMany(std::span(keys).subspan(at, count),
                                  std::span(results).subspan(at, count)),
               kBatchesAtOnce)
          .IgnoreError();
    }
    while (calls.size() > 0 && context.Check().ok())
      calls.Wait(context).IgnoreError();
    std::vector<std::string> left;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!results[i].ok() && !absl::IsNotFound(results[i]))
        left.push_back(keys[i]);
    }
    return left;
  }

  Component& NewTemporary() {
    return temporaries_.emplace_back(
        Component{Cat(prefix_, temporaries_.size())});
  }

  // With the target's class and key, which sources and result must share.
  Target TargetFor(const Component& temporary) const {
    Target target{temporary.key};
    for (const auto& field : target_.attributes.headers) {
      if (field.first == kStorageClass || field.first == kKmsKey) {
        target.attributes.headers.push_back(field);
      }
    }
    return target;
  }

  // Whether the target has another class or key than the old object.
  bool NeedsRewrite() const {
    const auto differs = [&](std::string_view name) {
      return ValueOf(target_.attributes.headers, name) !=
             ValueOf(base_->attributes.headers, name);
    };
    return differs(kStorageClass) || differs(kKmsKey);
  }

  bool RemovalIsBilled() const {
    return !scratch_.known || scratch_.versioned || scratch_.soft_deletes ||
           FirstOf({ValueOf(base_->attributes.headers, kStorageClass),
                    "STANDARD"}) != "STANDARD";
  }

  // Has the server make a temporary copy of the old object.
  absl::StatusOr<const Component*> CopyBase(const Context& context) {
    Component& copy = NewTemporary();
    absl::Status status;
    if (NeedsRewrite()) {
      const auto made =
          bucket_.Copy(context, target_.key, *base_, TargetFor(copy));
      copy.generation = made.value_or("");
      status = made.status();
      // Whether a temporary object was made leaves no doubt about the append.
      if (InDoubt(status)) status = Error(CodeOf(status), status.message());
    } else {
      const Component old{target_.key, base_->file.version};
      status = Join(copy, {&old}, false).Wait(context);
    }
    if (absl::IsNotFound(status) || status == SourceChanged())
      return VersionChanged();
    MORTISE_RETURN_IF_ERROR(status);
    return &copy;
  }

  // Joins each 32 components into one, which takes their place.
  absl::StatusOr<Components> JoinInGroups(const Context& context,
                                          const Components& level) {
    Components above;
    std::deque<std::pair<Call, Component*>> calls;
    for (size_t at = 0; at < level.size() || !calls.empty();) {
      if (at < level.size() && calls.size() < kAtOnce) {
        const auto group = std::span(level).subspan(
            at, std::min(kMostSources, level.size() - at));
        at += group.size();
        Component& joined = NewTemporary();
        above.push_back(&joined);
        calls.emplace_back(Join(joined, {group.begin(), group.end()}, true),
                           &joined);
        calls.back().first.Poll(context);
        continue;
      }
      auto& [call, joined] = calls.front();
      const absl::Status status = call.Wait(context);
      if (absl::IsNotFound(status)) {
        // An attempt whose reply was lost may have used up the sources.
        MORTISE_ASSIGN_OR_RETURN(const ObjectInfo made,
                                 StatObject(context, bucket_, joined->key));
        joined->generation = made.file.version;
      } else {
        MORTISE_RETURN_IF_ERROR(status);
      }
      calls.pop_front();
    }
    return above;
  }

  Call Join(Component& joined, const Components& sources, bool consumes) {
    return bucket_.Start(Compose(TargetFor(joined), sources, "", consumes),
                         [&joined](Reply& reply) {
                           MORTISE_ASSIGN_OR_RETURN(const Json resource,
                                                    JsonOf(reply));
                           return Confirm(resource, "", joined.generation);
                         });
  }

  // `consumes` has the server remove the sources once the target is made.
  Request Compose(const Target& target, const Components& sources,
                  std::string_view checksum, bool consumes) const {
    std::string list;
    for (const Component* source : sources) {
      Fields members = {{"name", source->key}};
      if (!source->generation.empty())
        members.emplace_back("generation", source->generation);
      list += Cat(list.empty() ? "{" : ",{", JsonMembers(members), "}");
    }
    Request request =
        bucket_.Making(target, bucket_.PathOf(target.key) + "/compose");
    request.Add("content-type", "application/json");
    request.body.head = Cat(R"({"destination":)", Resource(target, checksum),
                            consumes ? R"(,"deleteSourceObjects":true)" : "",
                            R"(,"sourceObjects":[)", list, "]}");
    request.slow = true;
    return request;
  }

  // In a bucket with versioning, only a removal that names the generation
  // leaves no version behind. What fails here is left to the removal by name.
  void RemoveGenerations(const Context& context) {
    Calls calls;
    for (const Component& each : temporaries_) {
      if (each.generation.empty()) continue;
      while (calls.size() >= kAtOnce && context.Check().ok())
        calls.WaitForFewerThan(context, kAtOnce).IgnoreError();
      calls
          .Add(context, bucket_.Start({"DELETE",
                                       "",
                                       bucket_.PathOf(each.key),
                                       {{"generation", each.generation}}}))
          .IgnoreError();
    }
    while (calls.size() > 0 && context.Check().ok())
      calls.Wait(context).IgnoreError();
  }

  GcsBucket& bucket_;
  Target target_;
  const Scratch scratch_;
  const std::string prefix_;
  Crc32c crc_;  // Of the whole, which the server checks before it makes it.
  std::optional<ObjectInfo> base_;     // The object that is appended to.
  std::deque<Component> temporaries_;  // A deque, since calls point into it.
  Components parts_;
  bool composed_ = false;
};

}  // namespace

std::unique_ptr<Upload> BeginComposite(GcsBucket& bucket, const Target& target,
                                       const Scratch& scratch) {
  return std::make_unique<Composite>(bucket, target, scratch);
}

}  // namespace mortise::gcs
